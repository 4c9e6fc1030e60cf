// All three phases of phases.cuh in one cooperative kernel, which reads x once and keeps its tile in
// shared memory. Between phases a block waits for the whole grid, or with PER_ROW for its own row alone.
// Either wait ends only if every block is resident, which a cooperative launch guarantees.

#include "phases.cuh"

// 128 bytes apart, so that rows do not contend for a cache line.
struct alignas(128) Arrivals {
    unsigned long long count;
};

#if PER_ROW
// The count only ever grows, by TILES for each barrier, so a replay needs no node that clears it.
// Thread 0 wrote the block's partial result, and its release publishes that.
__device__ void wait_for_others(Arrivals* row) {
    if (threadIdx.x == 0) {
        unsigned long long seen;
        asm volatile("atom.add.release.gpu.global.u64 %0, [%1], 1;" : "=l"(seen) : "l"(&row->count) : "memory");
        const unsigned long long all_arrived = (seen / TILES + 1) * TILES;
        do asm volatile("ld.acquire.gpu.global.u64 %0, [%1];" : "=l"(seen) : "l"(&row->count) : "memory");
        while (seen < all_arrived);
    }
    __syncthreads();
}
#else
#include <cooperative_groups.h>

__device__ void wait_for_others(Arrivals*) { cooperative_groups::this_grid().sync(); }
#endif

// 256 bytes of scratch, then the tile.
extern __shared__ float4 shared[];

extern "C" __global__ void retained(
    const Pack* __restrict__ x, Moments* moments, Total* totals, Arrivals* arrivals, Pack* __restrict__ y) {
    const Tile tile;
    Pack* kept = reinterpret_cast<Pack*>(shared + 256 / sizeof(float4));

    x += tile.start();
    Moments own_moments = Moments::none();
#pragma unroll 4
    for (int step = 0; step < STEPS; ++step) {
        if (!tile.has(step)) continue;
        const Pack pack = x[tile.pack(step)];
        kept[tile.pack(step)] = pack;
        own_moments.add(pack);
    }
    write_over_block(own_moments, shared, moments + blockIdx.x);
    wait_for_others(arrivals + tile.row);

    const Exponential exponential(over_array<TILES>(moments + tile.row * TILES));
    Total own_total = Total::none();
#pragma unroll 4
    for (int step = 0; step < STEPS; ++step) {
        if (!tile.has(step)) continue;
        const Pack pack = exponential(kept[tile.pack(step)]);
        kept[tile.pack(step)] = pack;
        own_total.add(pack);
    }
    write_over_block(own_total, shared, totals + blockIdx.x);
    wait_for_others(arrivals + tile.row);

    y += tile.start();
    const float factor = 1.0f / over_array<TILES>(totals + tile.row * TILES).sum;
#pragma unroll 4
    for (int step = 0; step < STEPS; ++step)
        if (tile.has(step)) y[tile.pack(step)] = scaled(kept[tile.pack(step)], factor);
}
