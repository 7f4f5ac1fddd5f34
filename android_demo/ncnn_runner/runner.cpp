// Runs an ncnn network for the app, which starts it as a child process:
//
//   runner MODEL.param MODEL.bin THREADS INPUT OUTPUT...
//
// Once the model is loaded it prints one line: its process id, a space, and what runs the network. For each frame:
//
//   stdin:  height, width, channels, and that many bytes of pixels
//   stdout: for each output, its rank, its sizes (outermost first) and its float32 values
//
// Numbers are 32 bits wide and little-endian. It ends when stdin closes, or with status 1 and a reason on stderr.

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <ncnn/cpu.h>
#include <ncnn/net.h>

namespace {

constexpr int kMaxSide = 4096;
constexpr int kPipeBytes = 1 << 20;
constexpr int kFirstOutput = 5;

void require(bool holds, const char* failure, const char* name = "") {
    if (holds) return;
    fprintf(stderr, "%s%s\n", failure, name);
    _exit(1);
}

void send(const void* data, size_t bytes) {
    require(fwrite(data, 1, bytes, stdout) == bytes, "could not write an output");
}

void send_tensor(const ncnn::Mat& mat) {
    const int sizes[4][5] = {{1, mat.w}, {2, mat.h, mat.w}, {3, mat.c, mat.h, mat.w}, {4, mat.c, mat.d, mat.h, mat.w}};
    send(sizes[mat.dims - 1], (1 + mat.dims) * sizeof(int));
    // ncnn pads each channel, so the whole is not contiguous.
    for (int channel = 0; channel < mat.c; channel++) {
        send(mat.channel(channel).data, sizeof(float) * mat.w * mat.h * mat.d);
    }
}

bool receive_frame(ncnn::Mat& pixels, ncnn::Mat& frame) {
    int shape[3];
    if (fread(shape, sizeof shape, 1, stdin) != 1) return false;
    const int height = shape[0], width = shape[1], channels = shape[2];
    require(height > 0 && height <= kMaxSide && width > 0 && width <= kMaxSide && (channels == 1 || channels == 3),
            "the frame's shape is out of range");
    pixels.create(height * width * channels, sizeof(char));
    require(fread(pixels.data, pixels.w, 1, stdin) == 1, "the frame was cut short");
    frame = ncnn::Mat::from_pixels(pixels, channels == 3 ? ncnn::Mat::PIXEL_BGR : ncnn::Mat::PIXEL_GRAY, width, height);
    return true;
}

}  // namespace

int main(int argc, char** argv) {
    require(argc > kFirstOutput && atoi(argv[3]) > 0, "usage: runner MODEL.param MODEL.bin THREADS INPUT OUTPUT...");
    ncnn::Net net;
    net.opt.num_threads = atoi(argv[3]);
    require(net.load_param(argv[1]) == 0, "could not read the layers");
    require(net.load_model(argv[2]) == 0, "could not read the weights");

    // A frame's tensors are megabytes: with larger buffers the two processes take turns less often.
    static char buffer[1 << 16];
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    fcntl(STDIN_FILENO, F_SETPIPE_SZ, kPipeBytes);
    fcntl(STDOUT_FILENO, F_SETPIPE_SZ, kPipeBytes);
    printf("%d ncnn CPU (%s%s)\n", getpid(), NCNN_ARM82 && ncnn::cpu_support_arm_asimdhp() ? "fp16" : "fp32",
           NCNN_ARM82DOT && ncnn::cpu_support_arm_asimddp() ? ", dot product" : "");
    fflush(stdout);

    for (ncnn::Mat pixels, frame; receive_frame(pixels, frame); fflush(stdout)) {
        ncnn::Extractor extractor = net.create_extractor();
        require(extractor.input(argv[4], frame) == 0, "could not take the input ", argv[4]);
        for (int index = kFirstOutput; index < argc; index++) {
            ncnn::Mat output;
            require(extractor.extract(argv[index], output) == 0 && !output.empty(), "could not compute ", argv[index]);
            send_tensor(output);
        }
    }
    return 0;
}
