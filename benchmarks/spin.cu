// Kernels of known length, against which to hold a timer.

extern "C" __global__ void spin_cycles(long long cycles) {
    const long long start = clock64();
    while (clock64() - start < cycles) {
    }
}

__device__ unsigned long long global_ns() {
    unsigned long long now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

// Reports how long it ran by the GPU's own clock.
extern "C" __global__ void spin_ns(unsigned long long wanted_ns, unsigned long long* elapsed_ns) {
    const unsigned long long start = global_ns();
    unsigned long long now = start;
    while (now - start < wanted_ns) now = global_ns();
    *elapsed_ns = now - start;
}
