// warp_sections CASE: kernels whose sections are known in advance.
#include <cstdio>
#include <cstdlib>
#include <string>

#include <janus_warp.cuh>

#define CHECK(call)                                                                                \
    if (cudaError_t error = (call))                                                                \
    fprintf(stderr, "%s: %s\n", #call, cudaGetErrorString(error)), exit(1)

__device__ void spin(long long cycles) {
    for (long long start = clock64(); clock64() - start < cycles;) {
    }
}

// Each warp makes five sections. All but the first wait for it at the barrier.
extern "C" __global__ void known() {
    JANUS_SECTION("outer");
    janus::warp::Section step("group", "step");
    for (int round = 0; round < 3; round++) {
        step.start();
        spin(threadIdx.z == 0 ? 400000 : 100000);
        step.end();
    }
    JANUS_SECTION("sync");
    __syncthreads();
}

extern "C" __global__ void empty_sections(int count, long long *cycles) {
    long long start = clock64();
#pragma unroll 1
    for (int at = 0; at < count; at++) {
        JANUS_SECTION("empty");
        asm volatile("");
    }
    if (blockIdx.x == 0 && threadIdx.x == 0)
        *cycles = clock64() - start;
}

static void launch_known(cudaStream_t stream = 0) {
    known<<<dim3(4, 3, 2), dim3(8, 4, 4), 0, stream>>>();
    CHECK(cudaGetLastError());
}

static void time_empty_sections(int blocks, int threads, int count) {
    long long *on_device, cycles;
    CHECK(cudaMalloc(&on_device, sizeof cycles));
    empty_sections<<<blocks, threads>>>(count, on_device);
    CHECK(cudaMemcpy(&cycles, on_device, sizeof cycles, cudaMemcpyDeviceToHost));
    printf("%lld\n", cycles / count);
}

static void attach_while_capturing_and_replay() {
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t ready;
    launch_known();
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    janus::warp::attach();
    launch_known(stream);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&ready, graph, 0));
    for (int replay = 0; replay < 3; replay++)
        CHECK(cudaGraphLaunch(ready, stream));
}

int main(int, char **arguments) {
    std::string name = arguments[1];
    if (name == "known") {
        printf("%d\n", janus::warp::attach());
        for (int launch = 0; launch < 3; launch++)
            launch_known();
    } else if (name == "cost") {
        janus::warp::attach();
        time_empty_sections(1, 32, 2000);
    } else if (name == "flood") {
        janus::warp::attach(256, 100000);
        time_empty_sections(1000, 256, 1000);
    } else if (name == "graph") {
        attach_while_capturing_and_replay();
    } else if (name == "reset") {
        for (int life = 0; life < 2; life++) {
            janus::warp::attach();
            launch_known();
            CHECK(cudaDeviceSynchronize());
            CHECK(cudaDeviceReset());
        }
    }
    CHECK(cudaDeviceSynchronize());
}
