// The two kernels of focus.cl for CUDA, with the same build options and arguments. It needs no headers.
// A warp is 32 neighbouring pixels of one row, so its reads of the frame and its stores coalesce.

#ifndef CHANNELS
#define CHANNELS 3
#define PAD_VALUE 114
#define CHANNELS_LAST 0
#endif
#ifndef GROUP_X
#define GROUP_X 32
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

typedef unsigned char Byte;
typedef unsigned short Half;
struct alignas(16) EightHalves { Half lane[8]; };
struct alignas(16) Weights { float lane[16]; };
struct Pixel { float channel[3]; };

enum { BGR, RGBA, NV12, NV21 };
enum { NONE, SILU, RELU, LEAKY_RELU, HARDSWISH };

#ifdef __CUDACC__
__device__ inline Half to_half(float value) {
    Half bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}
#endif

// Bilinear sampling of interleaved bytes, repeating the edge. Pixel centres are at halves, as for an OpenCL sampler.
struct Sampler {
    const Byte *upper, *lower;
    int near, far;
    float across, down;

    __device__ Sampler(const Byte *plane, int height, int width, int depth, float y, float x) {
        y = fminf(fmaxf(y - 0.5f, 0.0f), height - 1.0f);
        x = fminf(fmaxf(x - 0.5f, 0.0f), width - 1.0f);
        upper = plane + (int)floorf(y) * width * depth;
        lower = plane + (int)ceilf(y) * width * depth;
        near = (int)floorf(x) * depth;
        far = (int)ceilf(x) * depth;
        across = x - floorf(x);
        down = y - floorf(y);
    }

    __device__ float blend(const Byte *row) const {
        const float before = __ldg(row + near);
        return before + across * (__ldg(row + far) - before);
    }

    __device__ float operator[](int channel) const {
        const float above = blend(upper + channel);
        return above + down * (blend(lower + channel) - above);
    }
};

__device__ inline float to_byte_range(float value) { return fminf(fmaxf(value, 0.0f), 255.0f); }

struct Letterbox {
    const Byte *frame, *chroma;
    int format, full_range, height, width, scaled_height, scaled_width, top, left;

    __device__ Pixel bgr(float y, float x) const {
        if (format == BGR || format == RGBA) {
            const Sampler at(frame, height, width, format == BGR ? 3 : 4, y, x);
            return {{at[format == BGR ? 0 : 2], at[1], at[format == BGR ? 2 : 0]}};
        }
        const Sampler pair(chroma, (height + 1) / 2, (width + 1) / 2, 2, 0.5f * y, 0.5f * x);
        const float raw = Sampler(frame, height, width, 1, y, x)[0];
        const float luma = full_range ? raw : (raw - 16.0f) * (255.0f / 219.0f);
        const float gain = full_range ? 1.0f : 255.0f / 224.0f;
        const float u = gain * (pair[format == NV21] - 128.0f), v = gain * (pair[format == NV12] - 128.0f);
        return {{to_byte_range(luma + 1.772f * u), to_byte_range(luma - 0.344136f * u - 0.714136f * v),
                 to_byte_range(luma + 1.402f * v)}};
    }

    // One pixel of the canvas, from 0 to 255. Gray is in channel 0.
    __device__ Pixel read(int row, int column) const {
        row -= top;
        column -= left;
        if (row < 0 || column < 0 || row >= scaled_height || column >= scaled_width) {
            return {{PAD_VALUE, PAD_VALUE, PAD_VALUE}};
        }
        const Pixel pixel = bgr((row + 0.5f) * ((float)height / scaled_height),
                                (column + 0.5f) * ((float)width / scaled_width));
        const float blue = pixel.channel[0], green = pixel.channel[1], red = pixel.channel[2];
        if (CHANNELS == 1) return {{0.114f * blue + 0.587f * green + 0.299f * red}};
        return {{RGB ? red : blue, green, RGB ? blue : red}};
    }
};

#define ARGUMENTS                                                                                                  \
    const Byte *frame, const Byte *chroma, const float *__restrict__ parameters, Half *__restrict__ output,        \
    int format, int full_range, int frame_height, int frame_width, int scaled_height, int scaled_width, int top,   \
    int left, int canvas_height, int canvas_width

#define LETTERBOX                                                                                                  \
    Letterbox{frame, chroma, format, full_range, frame_height, frame_width, scaled_height, scaled_width, top, left}

extern "C" __global__ void __launch_bounds__(GROUP_X * GROUP_Y) focus_slices(ARGUMENTS) {
    const int column = blockIdx.x * GROUP_X + threadIdx.x, row = blockIdx.y * GROUP_Y + threadIdx.y;
    const int columns = canvas_width / 2, rows = canvas_height / 2, cell = row * columns + column;
    if (column >= columns || row >= rows) return;
#pragma unroll
    for (int slice = 0; slice < 4; slice++) {
        const Pixel pixel = LETTERBOX.read(2 * row + slice % 2, 2 * column + slice / 2);
#pragma unroll
        for (int channel = 0; channel < CHANNELS; channel++) {
            const int feature = slice * CHANNELS + channel;
            const int index = CHANNELS_LAST ? cell * 4 * CHANNELS + feature : feature * rows * columns + cell;
            output[index] = to_half(parameters[0] * pixel.channel[channel]);
        }
    }
}

__device__ inline float activate(float x, float negative_slope) {
    if (ACTIVATION == SILU) return x / (1.0f + expf(-x));
    if (ACTIVATION == RELU) return fmaxf(x, 0.0f);
    if (ACTIVATION == LEAKY_RELU) return x < 0.0f ? negative_slope * x : x;
    if (ACTIVATION == HARDSWISH) return x * fminf(fmaxf(x + 3.0f, 0.0f), 6.0f) / 6.0f;
    return x;
}

constexpr int TILE_WIDTH = (GROUP_X - 1) * STRIDE + SIZE, TILE_HEIGHT = (GROUP_Y - 1) * STRIDE + SIZE;

extern "C" __global__ void __launch_bounds__(GROUP_X * GROUP_Y) focus_stem(ARGUMENTS) {
    // Columns are stored as slices, so that the convolution's strided reads meet no bank conflicts.
    __shared__ float tile[TILE_HEIGHT][CHANNELS][STRIDE][(TILE_WIDTH + STRIDE - 1) / STRIDE];
    const int first_column = blockIdx.x * GROUP_X, first_row = blockIdx.y * GROUP_Y;
    for (int index = threadIdx.y * GROUP_X + threadIdx.x; index < TILE_WIDTH * TILE_HEIGHT; index += GROUP_X * GROUP_Y) {
        const int x = index % TILE_WIDTH, y = index / TILE_WIDTH;
        const int column = first_column * STRIDE - PADDING + x, row = first_row * STRIDE - PADDING + y;
        const bool inside = row >= 0 && column >= 0 && row < canvas_height && column < canvas_width;
        const Pixel pixel = inside ? LETTERBOX.read(row, column) : Pixel{};
#pragma unroll
        for (int channel = 0; channel < CHANNELS; channel++) {
            tile[y][channel][x % STRIDE][x / STRIDE] = pixel.channel[channel];
        }
    }
    __syncthreads();

    const int column = first_column + threadIdx.x, columns = (canvas_width + 2 * PADDING - SIZE) / STRIDE + 1;
    const int row = first_row + threadIdx.y, rows = (canvas_height + 2 * PADDING - SIZE) / STRIDE + 1;
    if (column >= columns || row >= rows) return;
    const int cell = row * columns + column;
    const Weights *weights = reinterpret_cast<const Weights *>(parameters) + 1;
    for (int first = 0; first < FEATURES; first += 16) {
        Weights sum = *weights++;
        for (int y = 0; y < SIZE; y++) {
            for (int channel = 0; channel < CHANNELS; channel++) {
#pragma unroll
                for (int x = 0; x < SIZE; x++) {
                    const float value = tile[threadIdx.y * STRIDE + y][channel][x % STRIDE][threadIdx.x + x / STRIDE];
                    const Weights weight = *weights++;
#pragma unroll
                    for (int lane = 0; lane < 16; lane++) sum.lane[lane] += weight.lane[lane] * value;
                }
            }
        }
        EightHalves run;
#pragma unroll
        for (int lane = 0; lane < 16; lane++) {
            const int feature = first + lane;
            if (feature >= FEATURES) break;
            const Half value = run.lane[lane % 8] = to_half(activate(sum.lane[lane], parameters[0]));
            if (!CHANNELS_LAST) {
                output[feature * rows * columns + cell] = value;
            } else if (FEATURES % 8) {
                output[cell * FEATURES + feature] = value;
            } else if (lane % 8 == 7) {  // one 128-bit store
                reinterpret_cast<EightHalves *>(output)[(cell * FEATURES + feature) / 8] = run;
            }
        }
    }
}
