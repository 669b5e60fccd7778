// Steps of empty launches, of which every other waits for them. Prints the mean time of a step.
#include <cstdio>
#include <cstdlib>
#include <ctime>

#include <janusmon.h>

__global__ void nothing() {}

static long long host_ns() {
    timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

// The arguments are the launches in a step, the steps to warm up with, and the steps to time.
int main(int, char **arguments) {
    int launches = atoi(arguments[1]), warm_up = atoi(arguments[2]), steps = atoi(arguments[3]);
    long long began_ns = 0;
    for (int step = 0; step < warm_up + steps; step++) {
        if (step == warm_up)
            began_ns = host_ns();
        for (int at = 0; at < launches; at++)
            nothing<<<1, 32>>>();
        if (step % 2 && cudaDeviceSynchronize())
            return 1;
        janusmon_step();
    }
    printf("%lld\n", (host_ns() - began_ns) / steps);
    return cudaDeviceSynchronize();
}
