// A camera frame to Focus slices (focus_slices) or to the stem's features (focus_stem), in OpenCL C 1.2.
// docs/gpu-stem.md describes the build options and arguments. The defaults below fit YOLOv5n.

#ifndef CHANNELS
#define CHANNELS 3
#define PAD_VALUE 114
#define CHANNELS_LAST 0
#endif
#ifndef GROUP_X
#define GROUP_X 16
#define GROUP_Y 8
#endif
#ifndef RGB
#define RGB 0
#endif
#ifndef FEATURES
#define FEATURES 16
#define SIZE 6
#define STRIDE 2
#define PADDING 2
#define ACTIVATION 1
#endif
#ifndef PARAMETER_SPACE
#define PARAMETER_SPACE __constant
#endif

// Half the local memory lets more groups run at once. Sums are float either way.
// The host asks the device, because some compilers define the extension's macro for devices that lack it.
#ifdef HAS_FP16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
typedef half staged;
#else
typedef float staged;
#endif

enum { BGR, RGBA, NV12, NV21 };
enum { NONE, SILU, RELU, LEAKY_RELU, HARDSWISH };

__constant sampler_t bilinear = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;

// Chroma is a one-channel image, since two-channel ones are optional. So the sampler blends rows, and this columns.
float2 read_chroma(__read_only image2d_t chroma, float2 at) {
    const float last = get_image_width(chroma) / 2 - 1;
    const float column = clamp(at.x - 0.5f, 0.0f, last);
    const float near = 2.0f * floor(column) + 0.5f, far = 2.0f * ceil(column) + 0.5f;
    const float2 before = (float2)(read_imagef(chroma, bilinear, (float2)(near, at.y)).x,
                                   read_imagef(chroma, bilinear, (float2)(near + 1.0f, at.y)).x);
    const float2 after = (float2)(read_imagef(chroma, bilinear, (float2)(far, at.y)).x,
                                  read_imagef(chroma, bilinear, (float2)(far + 1.0f, at.y)).x);
    return mix(before, after, column - floor(column));
}

float3 yuv_to_bgr(float luma, float2 uv, int full_range) {
    const float y = full_range ? luma : (luma - 16.0f) * (255.0f / 219.0f);
    const float2 c = (uv - 128.0f) * (full_range ? 1.0f : 255.0f / 224.0f);
    return clamp(y + (float3)(1.772f * c.x, -0.344136f * c.x - 0.714136f * c.y, 1.402f * c.y), 0.0f, 255.0f);
}

// One letterboxed pixel from 0 to 255. `at` counts from the corner of the scaled frame. Gray is in .x.
float3 read_pixel(__read_only image2d_t frame, __read_only image2d_t chroma, int format, int full_range,
                  int2 at, int2 scaled, float2 ratio) {
    if (at.x < 0 || at.y < 0 || at.x >= scaled.x || at.y >= scaled.y) return (float3)(PAD_VALUE);
    const float2 source = (convert_float2(at) + 0.5f) * ratio;
    float3 pixel = 255.0f * read_imagef(frame, bilinear, source).xyz;
    if (format == RGBA) {
        pixel = pixel.zyx;
    } else if (format != BGR) {
        const float2 pair = 255.0f * read_chroma(chroma, 0.5f * source);
        pixel = yuv_to_bgr(pixel.x, format == NV12 ? pair : pair.yx, full_range);
    }
    if (CHANNELS == 1) return (float3)(dot(pixel, (float3)(0.114f, 0.587f, 0.299f)));
    return RGB ? pixel.zyx : pixel;
}

void store(float value, __global half *output, int feature, int features, int2 at, int2 size) {
    const int cell = at.y * size.x + at.x;
    vstore_half_rte(value, CHANNELS_LAST ? cell * features + feature : feature * size.x * size.y + cell, output);
}

#define ARGUMENTS                                                                                                  \
    __read_only image2d_t frame, __read_only image2d_t chroma, PARAMETER_SPACE float *parameters,                  \
    __global half *output, int format, int full_range, int frame_height, int frame_width, int scaled_height,       \
    int scaled_width, int top, int left, int canvas_height, int canvas_width

#define READ_CANVAS(at)                                                                                            \
    read_pixel(frame, chroma, format, full_range, (at) - (int2)(left, top), (int2)(scaled_width, scaled_height),   \
               (float2)((float)frame_width / scaled_width, (float)frame_height / scaled_height))

__kernel __attribute__((reqd_work_group_size(GROUP_X, GROUP_Y, 1))) void focus_slices(ARGUMENTS) {
    const int2 at = (int2)(get_global_id(0), get_global_id(1));
    const int2 size = (int2)(canvas_width, canvas_height) / 2;
    if (at.x >= size.x || at.y >= size.y) return;
    for (int slice = 0; slice < 4; slice++) {
        const float3 pixel = parameters[0] * READ_CANVAS(2 * at + (int2)(slice / 2, slice % 2));
        store(pixel.x, output, slice * CHANNELS, 4 * CHANNELS, at, size);
#if CHANNELS == 3
        store(pixel.y, output, slice * 3 + 1, 12, at, size);
        store(pixel.z, output, slice * 3 + 2, 12, at, size);
#endif
    }
}

float16 activate(float16 x, float negative_slope) {
    if (ACTIVATION == SILU) return x / (1.0f + exp(-x));
    if (ACTIVATION == RELU) return fmax(x, 0.0f);
    if (ACTIVATION == LEAKY_RELU) return fmax(x, 0.0f) + negative_slope * fmin(x, 0.0f);
    if (ACTIVATION == HARDSWISH) return x * clamp(x + 3.0f, 0.0f, 6.0f) / 6.0f;
    return x;
}

#define TILE_WIDTH ((GROUP_X - 1) * STRIDE + SIZE)
#define TILE_HEIGHT ((GROUP_Y - 1) * STRIDE + SIZE)
#define BLOCK_ROWS (1 + SIZE * CHANNELS * SIZE)

__kernel __attribute__((reqd_work_group_size(GROUP_X, GROUP_Y, 1))) void focus_stem(ARGUMENTS) {
    // Each pixel is sampled once a group. Columns are stored as slices, so that neighbours read neighbouring words.
    __local staged tile[TILE_HEIGHT][CHANNELS][STRIDE][(TILE_WIDTH + STRIDE - 1) / STRIDE];
    const int2 item = (int2)(get_local_id(0), get_local_id(1));
    const int2 at = (int2)(get_global_id(0), get_global_id(1));
    const int2 corner = (at - item) * STRIDE - PADDING;
    for (int index = item.y * GROUP_X + item.x; index < TILE_WIDTH * TILE_HEIGHT; index += GROUP_X * GROUP_Y) {
        const int x = index % TILE_WIDTH, y = index / TILE_WIDTH;
        const int2 spot = corner + (int2)(x, y);
        float3 pixel = 0.0f;  // the convolution pads with zeros, not with the letterbox's gray
        if (spot.x >= 0 && spot.y >= 0 && spot.x < canvas_width && spot.y < canvas_height) pixel = READ_CANVAS(spot);
        tile[y][0][x % STRIDE][x / STRIDE] = (staged)pixel.x;
#if CHANNELS == 3
        tile[y][1][x % STRIDE][x / STRIDE] = (staged)pixel.y;
        tile[y][2][x % STRIDE][x / STRIDE] = (staged)pixel.z;
#endif
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    // Work-items past the edge leave only now: all must fill the tile and reach the barrier.
    const int2 size = ((int2)(canvas_width, canvas_height) + 2 * PADDING - SIZE) / STRIDE + 1;
    if (at.x >= size.x || at.y >= size.y) return;
    for (int first = 0; first < FEATURES; first += 16) {
        PARAMETER_SPACE float16 *weight = (PARAMETER_SPACE float16 *)parameters + 1 + first / 16 * BLOCK_ROWS;
        float16 sum = *weight++;
        for (int y = 0; y < SIZE; y++) {
            for (int channel = 0; channel < CHANNELS; channel++) {
#pragma unroll
                for (int x = 0; x < SIZE; x++) {
                    sum += *weight++ * (float)tile[item.y * STRIDE + y][channel][x % STRIDE][item.x + x / STRIDE];
                }
            }
        }
        sum = activate(sum, parameters[0]);
        if (CHANNELS_LAST && first + 16 <= FEATURES) {
            vstore_half16_rte(sum, 0, output + (at.y * size.x + at.x) * FEATURES + first);
            continue;
        }
        // Rotating the vector avoids a private array, which could spill to memory.
#pragma unroll
        for (int lane = 0; lane < 16; lane++, sum = sum.s123456789abcdef0) {
            if (first + lane < FEATURES) store(sum.s0, output, first + lane, FEATURES, at, size);
        }
    }
}
