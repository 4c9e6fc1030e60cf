// A kernel for each phase of phases.cuh. The end of a kernel is the barrier, so nothing stays on the
// chip: B and C read x again, and C computes the exponentials again.

#include "phases.cuh"

extern __shared__ Moments scratch[];

extern "C" __global__ void phase_a(const Pack* __restrict__ x, Moments* moments) {
    const Tile tile;
    x += tile.start();
    Moments own = Moments::none();
#pragma unroll 4
    for (int step = 0; step < STEPS; ++step)
        if (tile.has(step)) own.add(x[tile.pack(step)]);
    write_over_block(own, scratch, moments + blockIdx.x);
}

extern "C" __global__ void phase_b(const Pack* __restrict__ x, const Moments* moments, Total* totals) {
    const Tile tile;
    x += tile.start();
    const Exponential exponential(over_array<TILES>(moments + tile.row * TILES));
    Total own = Total::none();
#pragma unroll 4
    for (int step = 0; step < STEPS; ++step)
        if (tile.has(step)) own.add(exponential(x[tile.pack(step)]));
    write_over_block(own, scratch, totals + blockIdx.x);
}

extern "C" __global__ void phase_c(
    const Pack* __restrict__ x, const Moments* moments, const Total* totals, Pack* __restrict__ y) {
    const Tile tile;
    x += tile.start();
    y += tile.start();
    const Exponential exponential(over_array<TILES>(moments + tile.row * TILES));
    const float factor = 1.0f / over_array<TILES>(totals + tile.row * TILES).sum;
#pragma unroll 4
    for (int step = 0; step < STEPS; ++step)
        if (tile.has(step)) y[tile.pack(step)] = scaled(exponential(x[tile.pack(step)]), factor);
}
