// Runs one launch of a CUDA kernel on CPU threads, so that sanitizers can watch it. SOURCE and KERNEL name it.
// stdin: the grid, four buffers each after its size, and ten ints. stdout: the last buffer.

#include <barrier>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

struct Index { int x, y; };
thread_local Index threadIdx, blockIdx;
std::barrier<> block_barrier(GROUP_X * GROUP_Y);

#define __device__
#define __global__
#define __shared__ static
#define __launch_bounds__(threads)
#define __ldg(address) (*(address))
#define __syncthreads() block_barrier.arrive_and_wait()

unsigned short to_half(float value) { return __builtin_bit_cast(unsigned short, (_Float16)value); }

#include SOURCE

void take(void *into, size_t bytes) {
    if (fread(into, 1, bytes, stdin) != bytes) abort();
}

int main() {
    Index grid;
    int bytes, n[10];
    void *buffers[4];
    take(&grid, sizeof grid);
    for (void *&buffer : buffers) {
        take(&bytes, sizeof bytes);
        take(buffer = malloc(bytes), bytes);
    }
    take(n, sizeof n);

    std::vector<std::thread> threads;
    for (int thread = 0; thread < GROUP_X * GROUP_Y; thread++) {
        threads.emplace_back([&, thread] {
            threadIdx = {thread % GROUP_X, thread / GROUP_X};
            for (int block = 0; block < grid.x * grid.y; block++) {
                blockIdx = {block % grid.x, block / grid.x};
                KERNEL((Byte *)buffers[0], (Byte *)buffers[1], (float *)buffers[2], (Half *)buffers[3],
                       n[0], n[1], n[2], n[3], n[4], n[5], n[6], n[7], n[8], n[9]);
                __syncthreads();  // blocks take turns with the one shared tile
            }
        });
    }
    for (std::thread &thread : threads) thread.join();
    fwrite(buffers[3], 1, bytes, stdout);
    for (void *buffer : buffers) free(buffer);
}
