// Keeps its stream busy for a number of clock cycles, while the host queues work behind it.
extern "C" __global__ void stall(long long cycles) {
    const long long start = clock64();
    while (clock64() - start < cycles) {
    }
}
