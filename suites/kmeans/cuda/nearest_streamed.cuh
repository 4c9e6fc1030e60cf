// The nearest centre for points too wide for registers. These hold the scores of a group of centres
// instead, and the point streams past them.

static_assert(POINTS == 1, "a thread streams one point");

struct Centres {
    __device__ void stage(const float*, int) {}

    __device__ void nearest(Tile tile, const float* __restrict__ table, int (&label)[POINTS]) const {
        const Piece* point = tile.point(threadIdx.x);
        float least = infinity();
        label[0] = 0;
        for (int start = 0; start < K; start += GROUP) {
            const float* row[GROUP];
            float score[GROUP];
#pragma unroll
            for (int j = 0; j < GROUP; ++j) {
                row[j] = table + (Index)min(start + j, K - 1) * ROW;  // A repeat of the last never wins.
                score[j] = row[j][D];
            }
#pragma unroll 2
            for (int at = 0; at < PIECES; ++at) {
                const Piece piece = point[at];
#pragma unroll
                for (int j = 0; j < GROUP; ++j) {
                    const Piece centre = ((const Piece*)row[j])[at];
#pragma unroll
                    for (int i = 0; i < PIECE; ++i) score[j] = fmaf(piece.value[i], centre.value[i], score[j]);
                }
            }
#pragma unroll
            for (int j = 0; j < GROUP; ++j)
                if (score[j] < least) least = score[j], label[0] = start + j;
        }
    }
};
