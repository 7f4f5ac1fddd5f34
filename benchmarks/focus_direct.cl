// The direct version that focus_kernels.py compares with: buffers, and one kernel for each step.
// Its convolution has the fused kernel's 16-lane sums and FP16 output, so only fusion and images differ.

#define AT const int x = get_global_id(0), y = get_global_id(1), width = get_global_size(0), height = get_global_size(1)

float3 blend_columns(__global const uchar *row, float x) {
    return mix(convert_float3(vload3((int)floor(x), row)), convert_float3(vload3((int)ceil(x), row)), x - floor(x));
}

__kernel void resize(__global const uchar *frame, __global float *canvas, int frame_height, int frame_width,
                     int scaled_height, int scaled_width, int top, int left) {
    AT;
    float3 pixel = PAD_VALUE;
    if (x >= left && y >= top && x < left + scaled_width && y < top + scaled_height) {
        const float column = clamp((x - left + 0.5f) * frame_width / scaled_width - 0.5f, 0.0f, frame_width - 1.0f);
        const float row = clamp((y - top + 0.5f) * frame_height / scaled_height - 0.5f, 0.0f, frame_height - 1.0f);
        pixel = mix(blend_columns(frame + (int)floor(row) * frame_width * 3, column),
                    blend_columns(frame + (int)ceil(row) * frame_width * 3, column), row - floor(row));
    }
    canvas[y * width + x] = pixel.x;
    canvas[(height + y) * width + x] = pixel.y;
    canvas[(2 * height + y) * width + x] = pixel.z;
}

// The three planes are taken as one of three times the height.
__kernel void slice(__global const float *canvas, __global float *part, int first_row, int first_column) {
    AT;
    part[y * width + x] = canvas[(2 * y + first_row) * 2 * width + 2 * x + first_column];
}

__kernel void concatenate(__global const float *a, __global const float *b, __global const float *c,
                          __global const float *d, __global float *joined) {
    const int index = get_global_id(0), size = get_global_size(0);
    joined[index] = a[index];
    joined[size + index] = b[index];
    joined[2 * size + index] = c[index];
    joined[3 * size + index] = d[index];
}

// 3x3 over 12 channels to 16, then SiLU. The first row of `parameters` is unused and the second is the bias.
__kernel void convolve(__global const float *joined, __constant float16 *parameters, __global half *output) {
    AT;
    float16 sum = parameters[1];
    for (int row = max(y - 1, 0); row <= min(y + 1, height - 1); row++) {
        for (int channel = 0; channel < 12; channel++) {
#pragma unroll
            for (int tap = 0; tap < 3; tap++) {
                const int column = x + tap - 1;
                const float value = column >= 0 && column < width ? joined[(channel * height + row) * width + column] : 0;
                sum += parameters[2 + ((row - y + 1) * 12 + channel) * 3 + tap] * value;
            }
        }
    }
    sum /= 1.0f + exp(-sum);
#pragma unroll
    for (int lane = 0; lane < 16; lane++, sum = sum.s123456789abcdef0) {
        vstore_half_rte(sum.s0, (lane * height + y) * width + x, output);
    }
}
