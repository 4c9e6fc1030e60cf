// The nearest centre for narrow points. A thread keeps several points in registers, so a centre that is
// read once from shared memory serves them all.
//
// With few features, noting which centre won costs as much as its score. So the loop keeps only the
// least score and its group, and the winner is found afterwards by scoring that one group again.

struct Centres {
    float4 rows[STAGED][ROW / 4];

    __device__ void stage(const float* __restrict__ table, int start) {
        for (int i = threadIdx.x; i < STAGED * ROW; i += THREADS) {
            const float never_nearest = i % ROW == D ? infinity() : 0;
            ((float*)rows)[i] = start + i / ROW < K ? table[(Index)start * ROW + i] : never_nearest;
        }
    }

    __device__ float score(const Piece (&point)[PIECES], int j) const {
        __align__(16) float row[ROW];
#pragma unroll
        for (int i = 0; i < ROW / 4; ++i) ((float4*)row)[i] = rows[j][i];
        float sum = row[D];
#pragma unroll
        for (int f = 0; f < D; ++f) sum = fmaf(point[f / PIECE].value[f % PIECE], row[f], sum);
        return sum;
    }

    // Each lane starts at another row, since the groups' first rows all lie in one bank.
    __device__ int first_with(float least, const Piece (&point)[PIECES], int group) const {
        int first = GROUP - 1;
#pragma unroll 4
        for (int step = 0; step < GROUP; ++step) {
            const int j = (threadIdx.x + step) % GROUP;
            if (score(point, group + j) == least) first = min(first, j);
        }
        return group + first;
    }

    __device__ void nearest(Tile tile, const float* __restrict__ table, int (&label)[POINTS]) {
        Piece point[POINTS][PIECES];
        float least[POINTS];
#pragma unroll
        for (int p = 0; p < POINTS; ++p) {
#pragma unroll
            for (int i = 0; i < PIECES; ++i) point[p][i] = tile.point(p * THREADS + threadIdx.x)[i];
            least[p] = infinity(), label[p] = 0;
        }
        for (int start = 0; start < K; start += STAGED) {
            if (K > STAGED) __syncthreads(), stage(table, start), __syncthreads();
            int best_group[POINTS];
#pragma unroll
            for (int p = 0; p < POINTS; ++p) best_group[p] = -1;
#pragma unroll 1
            for (int group = 0; group < min(STAGED, K - start); group += GROUP) {
#pragma unroll
                for (int p = 0; p < POINTS; ++p) {
                    const float before = least[p];
#pragma unroll
                    for (int j = 0; j < GROUP; ++j) least[p] = fminf(least[p], score(point[p], group + j));
                    if (least[p] < before) best_group[p] = group;
                }
            }
#pragma unroll
            for (int p = 0; p < POINTS; ++p)
                if (best_group[p] >= 0) label[p] = start + first_with(least[p], point[p], best_group[p]);
        }
    }
};
