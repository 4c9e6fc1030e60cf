// The nearest centre on tensor cores, to float32's accuracy.
//
// A TF32 operand has 11 of float32's 24 bits. So each value is split into its leading bits and the rest,
// and x c = x_high c_high + x_high c_low + x_low c_high. What is left out is below 2^-21 of the product.
//
// One instruction multiplies 16 points by 8 centres over 8 features. Lane 4 r + q supplies points r and
// r + 8 and centre r, and receives those points' scores for centres 2 q and 2 q + 1. Which features it
// supplies is free, so long as points and centres agree: it takes four neighbours from every sixteen.

static_assert(GROUP == 8 && POINTS == 1, "a warp multiplies 32 points by 8 centres");
constexpr int SLICES = (D + 15) / 16;
constexpr int BANDS = 2;  // Of 16 points, in a warp.

struct alignas(16) Four {
    float value[4];
};

__device__ float leading_bits(float value) {
    return __uint_as_float((__float_as_uint(value) + 0x1000) & 0xffffe000);
}

__device__ void multiply_add(float (&score)[4], const Four (&points)[2], const Four& centre, int f) {
    const auto bits = [](const Four& four, int at) { return __float_as_uint(four.value[at]); };
    asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(score[0]), "+f"(score[1]), "+f"(score[2]), "+f"(score[3])
        : "r"(bits(points[0], f)), "r"(bits(points[1], f)), "r"(bits(points[0], f + 1)),
          "r"(bits(points[1], f + 1)), "r"(bits(centre, f)), "r"(bits(centre, f + 1)));
}

// A lane's share of its warp's points, and the best centre among those whose scores it receives.
struct Points {
    Four high[BANDS][SLICES][2], low[BANDS][SLICES][2];
    float least[BANDS][2];
    int label[BANDS][2];

    // Four lanes share their four points.
    __device__ explicit Points(Tile tile) {
#pragma unroll
        for (int row = 0; row < 2 * BANDS; ++row) {
            const int band = row / 2, half = row % 2;
            const Piece* point = tile.point(threadIdx.x / 4 * 4 + row);
            least[band][half] = infinity(), label[band][half] = 0;
#pragma unroll
            for (int at = 0; at < 4 * SLICES; at += PIECE) {
                const int f = at / 4 * 16 + threadIdx.x % 4 * 4 + at % 4;
                const Piece piece = D % 16 == 0 || f < D ? point[f / PIECE] : Piece{};
#pragma unroll
                for (int i = 0; i < PIECE; ++i) {
                    const float leading = leading_bits(piece.value[i]);
                    high[band][at / 4][half].value[at % 4 + i] = leading;
                    low[band][at / 4][half].value[at % 4 + i] = piece.value[i] - leading;
                }
            }
        }
    }

    __device__ void offer(int band, int half, float score, int centre) {
        if (score < least[band][half]) least[band][half] = score, label[band][half] = centre;
    }

    // The best of the four lanes that share a point.
    __device__ int winner(int band, int half) const {
        float best = least[band][half];
        for (int lanes = 1; lanes < 4; lanes *= 2) best = fminf(best, __shfl_xor_sync(ALL_LANES, best, lanes));
        int first = least[band][half] == best ? label[band][half] : K - 1;
        for (int lanes = 1; lanes < 4; lanes *= 2) first = min(first, __shfl_xor_sync(ALL_LANES, first, lanes));
        return first;
    }
};

struct Centres {
    Four high[STAGED / GROUP][SLICES][32], low[STAGED / GROUP][SLICES][32];
    alignas(8) float squares[STAGED];

    __device__ void stage(const float* __restrict__ table, int start) {
        for (int i = threadIdx.x; i < STAGED * SLICES * 16; i += THREADS) {
            const int j = i / (SLICES * 16), f = i % (SLICES * 16), lane = j % GROUP * 4 + f % 16 / 4;
            const float value = start + j < K && f < D ? table[(Index)(start + j) * ROW + f] : 0;
            high[j / GROUP][f / 16][lane].value[f % 4] = leading_bits(value);
            low[j / GROUP][f / 16][lane].value[f % 4] = value - leading_bits(value);
        }
        for (int j = threadIdx.x; j < STAGED; j += THREADS)
            squares[j] = start + j < K ? table[(Index)(start + j) * ROW + D] : infinity();
    }

    // Tensor cores round their sums towards zero. The small terms go first, while that costs nothing.
    __device__ void score_group(Points& points, int group, int first_label) const {
        const int lane = threadIdx.x % 32, own = lane % 4 * 2;
        float score[BANDS][4] = {};
#pragma unroll
        for (int term = 0; term < 3; ++term)
#pragma unroll
            for (int slice = 0; slice < SLICES; ++slice) {
                const Four centre = (term == 0 ? low : high)[group][slice][lane];
#pragma unroll
                for (int f = 0; f < 4; f += 2)
#pragma unroll
                    for (int band = 0; band < BANDS; ++band)
                        multiply_add(score[band], (term == 1 ? points.low : points.high)[band][slice], centre, f);
            }
        const float2 square = *(const float2*)&squares[group * GROUP + own];
#pragma unroll
        for (int row = 0; row < 2 * BANDS; ++row) {
            const int band = row / 2, half = row % 2;
            points.offer(band, half, score[band][2 * half] + square.x, first_label + own);
            points.offer(band, half, score[band][2 * half + 1] + square.y, first_label + own + 1);
        }
    }

    __device__ void nearest(Tile tile, const float* __restrict__ table, int (&label)[POINTS]) {
        Points points(tile);
        for (int start = 0; start < K; start += STAGED) {
            if (K > STAGED) __syncthreads(), stage(table, start), __syncthreads();
#pragma unroll 1
            for (int j = 0; j < min(STAGED, K - start); j += GROUP) score_group(points, j / GROUP, start + j);
        }
#pragma unroll
        for (int row = 0; row < 2 * BANDS; ++row) {
            const int winner = points.winner(row / 2, row % 2);
            if (row == 0 || row == threadIdx.x % 4) label[0] = winner;
        }
    }
};
