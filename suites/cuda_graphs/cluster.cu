// All three phases of phases.cuh with one thread-block cluster for each row (compute capability 9.0).
//
// A tile stays in registers, so x is read once and y written once. The hardware starts a cluster only
// when all its blocks fit, which makes slabs needless: one row's loads overlap another's stores.
//
// What is left is the delay of the two exchanges. Each block pushes its partial result into the shared
// memory of all the others with st.async, which also counts the bytes in on the receiver's barrier.
// Plain stores and cluster.sync() would need a device-wide fence each time, which costs about 0.5 us.

#include "phases.cuh"

// Sixteen registers beside the tile suffice for whole tiles, and the compiler takes more unless told.
constexpr int REGISTERS = STEPS * PACK < 32 ? 48 : STEPS * PACK + 16;
constexpr int FITTING_BLOCKS = 65536 / (REGISTERS * (THREADS < 128 ? 128 : THREADS));
constexpr int BLOCKS_PER_SM = TILES_ARE_WHOLE && FITTING_BLOCKS ? FITTING_BLOCKS : 1;

__device__ unsigned shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

__device__ unsigned address_in_block(const void* pointer, unsigned block) {
    unsigned address;
    asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(address) : "r"(shared_address(pointer)), "r"(block));
    return address;
}

__device__ void send(Moments moments, unsigned slot, unsigned barrier) {
    asm volatile("st.async.shared::cluster.mbarrier::complete_tx::bytes.v2.f32 [%0], {%1, %2}, [%3];"
                 :: "r"(slot), "f"(moments.maximum), "f"(moments.squares), "r"(barrier) : "memory");
}

__device__ void send(Total total, unsigned slot, unsigned barrier) {
    asm volatile("st.async.shared::cluster.mbarrier::complete_tx::bytes.f32 [%0], %1, [%2];"
                 :: "r"(slot), "f"(total.sum), "r"(barrier) : "memory");
}

// One use only. A block that has had everybody's message gets no more, and so is free to exit.
template <typename Partial>
struct Exchange {
    alignas(16) Partial of_blocks[TILES];
    alignas(16) Partial of_warps[WARPS];
    unsigned long long barrier;

    __device__ void open() {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" :: "r"(shared_address(&barrier)) : "memory");
    }

    __device__ Partial over_cluster(Partial own, unsigned own_block) {
        const unsigned lane = threadIdx.x % 32;
        own = over_lanes(own);
        if (lane == 0) of_warps[threadIdx.x / 32] = own;
        __syncthreads();
        if (TILES == 1) return over_array<WARPS, 1>(of_warps);  // st.async is invalid in a cluster of one.
        if (threadIdx.x < TILES)
            send(over_array<WARPS, 1>(of_warps),
                 address_in_block(of_blocks + own_block, lane),
                 address_in_block(&barrier, lane));
        wait_until_full();
        // In a cluster of 16, this many lanes get 16 bytes each: one load, and few shuffles after it.
        return over_array<TILES, sizeof(Partial)>(of_blocks);
    }

    // Messages may come before they are expected: the barrier also waits for this one arrival.
    __device__ void wait_until_full() {
        if (threadIdx.x == THREADS - 1)
            asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
                         :: "r"(shared_address(&barrier)), "n"(sizeof(of_blocks)) : "memory");
        unsigned is_full;
        do asm volatile("{ .reg .pred p;"
                        "  mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 p, [%1], 0;"
                        "  selp.u32 %0, 1, 0, p; }"
                        : "=r"(is_full) : "r"(shared_address(&barrier)) : "memory");
        while (!is_full);
        __syncwarp();
    }
};

// Nothing here reads y, so its lines should be the first to leave the cache.
__device__ void store_streaming(Pack* place, Pack pack) {
#if COLUMNS % 4 == 0
    __stcs((float4*)place, make_float4(pack.values[0], pack.values[1], pack.values[2], pack.values[3]));
#else
    __stcs(place->values, pack.values[0]);
#endif
}

// Without __restrict__, which would let the compiler put off the loads until after the first barrier.
extern "C" __global__ void __cluster_dims__(TILES, 1, 1) __launch_bounds__(THREADS, BLOCKS_PER_SM)
cluster(const Pack* x, Pack* y) {
    __shared__ Exchange<Moments> moments;
    __shared__ Exchange<Total> totals;
    const Tile tile;
    x += tile.start();
    y += tile.start();

    // No block may send before all have opened their exchanges. That wait hides behind the loads.
    if (threadIdx.x == 0) {
        moments.open();
        totals.open();
        asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    }
    __cluster_barrier_arrive_relaxed();

    Pack kept[STEPS] = {};
#pragma unroll
    for (int step = 0; step < STEPS; ++step)
        if (tile.has(step)) kept[step] = x[tile.pack(step)];

    Moments own_moments = Moments::none();
#pragma unroll
    for (int step = 0; step < STEPS; ++step)
        if (tile.has(step)) own_moments.add(kept[step]);
    __cluster_barrier_wait();
    const Exponential exponential(moments.over_cluster(own_moments, tile.index));

    Total own_total = Total::none();
#pragma unroll
    for (int step = 0; step < STEPS; ++step)
        if (tile.has(step)) own_total.add(kept[step] = exponential(kept[step]));
    // Within 2 ulp. An exact division is a subroutine, whose call would spill the tile.
    const float factor = __fdividef(1.0f, totals.over_cluster(own_total, tile.index).sum);

#pragma unroll
    for (int step = 0; step < STEPS; ++step)
        if (tile.has(step)) store_streaming(y + tile.pack(step), scaled(kept[step], factor));
}
