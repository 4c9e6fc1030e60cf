// The argmin and the sums in one pass over the points, with the `Centres` and the `Sums` that suit the shape.

struct Block {
    Centres centres;
    Sums sums;
};
static_assert(sizeof(Block) <= SHARED_BYTES, "layout.py has miscounted");

// No more blocks are launched than run at once. Each stages the centres and hands over its sums only once.
extern "C" __global__ void __launch_bounds__(THREADS, 1)
    assign(const Piece* __restrict__ x, Index n, const float* __restrict__ table, int* labels, double* sums,
           const double* state, int iteration) {
    extern __shared__ float4 shared[];
    Block& block = *(Block*)shared;
    if (has_converged(state, iteration)) return;
    block.sums.clear();
    if (K <= STAGED) block.centres.stage(table, 0);
    __syncthreads();
    const Index stride = (Index)gridDim.x * TILE;
    int tiles_done = 0;
    for (Index first = (Index)blockIdx.x * TILE; first < n; first += stride) {
        const Tile tile{x + first * PIECES, (int)min((Index)TILE, n - first)};
        int label[POINTS];
        block.centres.nearest(tile, table, label);
#pragma unroll
        for (int p = 0; p < POINTS; ++p)
            if (const int i = p * THREADS + threadIdx.x; i < tile.count) labels[first + i] = label[p];
        block.sums.add(tile, tiles_done++, label, sums);
    }
    block.sums.hand_over(sums);
}
