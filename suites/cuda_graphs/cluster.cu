// All three phases of phases.cuh with one thread-block cluster for each row.

#include "phases.cuh"

#ifndef EXCHANGE
#define EXCHANGE 1
#endif
#ifndef LOAD
#define LOAD 0
#endif
#ifndef STORE
#define STORE 0
#endif
#ifndef BLOCKS
#define BLOCKS 1
#endif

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

template <typename Partial>
struct Inbox {
    static constexpr int COUNT = EXCHANGE == 1 ? TILES * WARPS : TILES;
    unsigned long long barrier;
    Partial partials[COUNT];
    Partial of_warps[WARPS];

    __device__ void open() {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" :: "r"(shared_address(&barrier)) : "memory");
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
                     :: "r"(shared_address(&barrier)), "n"(sizeof(partials)) : "memory");
    }

    __device__ Partial over_cluster(Partial own, unsigned block) {
        own = over_warp(own);
        const unsigned lane = threadIdx.x % 32;
#if EXCHANGE == 1
        if (lane < TILES)
            send(own, address_in_block(partials + block * WARPS + threadIdx.x / 32, lane), address_in_block(&barrier, lane));
#else
        if (lane == 0) of_warps[threadIdx.x / 32] = own;
        __syncthreads();
        if (threadIdx.x < 32) {
            own = over_array<WARPS>(of_warps);
#if EXCHANGE == 2
            if (lane < TILES) send(own, address_in_block(partials + block, lane), address_in_block(&barrier, lane));
#else
            if (lane < TILES) *(Partial*)__cluster_map_shared_rank(partials + block, lane) = own;
#endif
        }
#endif
#if EXCHANGE == 0
        __cluster_barrier_arrive();
        __cluster_barrier_wait();
#else
        unsigned is_full;
        do asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }"
                        : "=r"(is_full) : "r"(shared_address(&barrier)) : "memory");
        while (!is_full);
#endif
        return over_array<COUNT>(partials);
    }
};

__device__ Pack load(const Pack* at) {
#if COLUMNS % 4 == 0
    Pack p;
#if LOAD == 0
#define LD "ld.global.nc.v4.f32"
#elif LOAD == 1
#define LD "ld.global.nc.L1::no_allocate.v4.f32"
#elif LOAD == 2
#define LD "ld.global.cs.v4.f32"
#else
#define LD "ld.global.nc.L1::no_allocate.L2::256B.v4.f32"
#endif
    asm volatile(LD " {%0,%1,%2,%3}, [%4];" : "=f"(p.values[0]), "=f"(p.values[1]), "=f"(p.values[2]), "=f"(p.values[3]) : "l"(at));
    return p;
#else
    return *at;
#endif
}

__device__ void store(Pack* at, Pack p) {
#if COLUMNS % 4 == 0 && STORE == 1
    __stcs((float4*)at, make_float4(p.values[0], p.values[1], p.values[2], p.values[3]));
#else
    *at = p;
#endif
}

extern "C" __global__ void __cluster_dims__(TILES, 1, 1) __launch_bounds__(THREADS, BLOCKS)
cluster(const Pack* __restrict__ x, Pack* __restrict__ y) {
    __shared__ Inbox<Moments> moments;
    __shared__ Inbox<Total> totals;
    const Tile tile;
    x += tile.start();
    y += tile.start();

    Pack kept[STEPS];
#pragma unroll
    for (int step = 0; step < STEPS; ++step)
        if (tile.has(step)) kept[step] = load(x + tile.pack(step));

#if EXCHANGE
    if (threadIdx.x == 0) {
        moments.open();
        totals.open();
        asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    }
#endif
    __cluster_barrier_arrive_relaxed();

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
    const float factor = __fdividef(1.0f, totals.over_cluster(own_total, tile.index).sum);

#pragma unroll
    for (int step = 0; step < STEPS; ++step)
        if (tile.has(step)) store(y + tile.pack(step), scaled(kept[step], factor));
}
