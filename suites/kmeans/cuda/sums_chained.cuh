// Each cluster's sum and count, gathered in shared memory over all the tiles of a block.
//
// Shared memory has no atomic addition for floats, only a loop that retries. So the points of a cluster
// are linked into a chain, by one integer exchange each, and every sum has one thread that owns it and
// walks the chain. Where clusters are few, each has several chains, so that all threads have work.

constexpr int CHAINS_EACH = CHAINS / K;

struct Sums {
    double totals[PIECE][CHAINS * PIECES];
    int counts[CHAINS];
    // Points are numbered on from tile to tile. One from an earlier tile ends a chain, so nothing is cleared.
    int latest[CHAINS], earlier[TILE];

    __device__ void clear() {
        for (int i = threadIdx.x; i < CHAINS * D; i += THREADS) ((double*)totals)[i] = 0;
        for (int i = threadIdx.x; i < CHAINS; i += THREADS) counts[i] = 0, latest[i] = -1;
    }

    __device__ void add(Tile tile, int tiles_before, const int (&label)[POINTS], double*) {
        const int first = tiles_before * TILE;
        __syncthreads();
#pragma unroll
        for (int p = 0; p < POINTS; ++p)
            if (const int i = p * THREADS + threadIdx.x; i < tile.count)
                earlier[i] = atomicExch(&latest[label[p] * CHAINS_EACH + i % CHAINS_EACH], first + i) - first;
        __syncthreads();
        for (int owned = threadIdx.x; owned < CHAINS * PIECES; owned += THREADS) walk(tile, first, owned);
    }

    __device__ void walk(Tile tile, int first, unsigned owned) {
        const unsigned chain = owned / PIECES, at = owned % PIECES;
        double total[PIECE];
#pragma unroll
        for (int f = 0; f < PIECE; ++f) total[f] = totals[f][owned];
        int count = 0;
        const Piece* column = tile.pieces + at;
        for (int i = latest[chain] - first; i >= 0; i = earlier[i], ++count) {
            const Piece piece = column[i * PIECES];
#pragma unroll
            for (int f = 0; f < PIECE; ++f) total[f] += piece.value[f];
        }
#pragma unroll
        for (int f = 0; f < PIECE; ++f) totals[f][owned] = total[f];
        if (at == 0) counts[chain] += count;
    }

    __device__ void hand_over(double* sums) const {
        __syncthreads();
        for (int i = threadIdx.x; i < K * SUMS_ROW; i += THREADS) {
            const int j = i / SUMS_ROW, f = i % SUMS_ROW;
            double total = 0;
            for (int chain = j * CHAINS_EACH; chain < (j + 1) * CHAINS_EACH; ++chain)
                total += f < D ? totals[f % PIECE][chain * PIECES + f / PIECE] : counts[chain];
            if (total != 0) atomicAdd(&sums[i], total);
        }
    }
};
