// The nearest centre for wide points, to float32's accuracy at nearly float16's speed.
//
//   screen      finds each point's two least lower bounds on a score
//   triage      accepts the first if its upper bound is below the second, and lists the point as in doubt if not
//   settle      takes the points in doubt again, and scores in float32 every centre that the bounds allow
//   amend_sums  moves the points whose label has changed from one cluster's sum to another's

typedef unsigned long long Winner;  // A score above a label, so that the least has the lowest label on a tie.

struct Lead {
    float least, second;
    int label;

    __device__ void merge(Lead other) {
        second = fminf(fminf(second, other.second), fmaxf(least, other.least));
        if (other.least < least) least = other.least, label = other.label;
    }
};

struct alignas(8) Doubt {
    int point;
    float limit;  // The nearest centre's score is no higher.
};

// `leads` gets n for each warp that a point meets.
extern "C" __global__ void __launch_bounds__(THREADS)
    screen(const uint4* point_halves, const float* point_errors, const uint4* centre_halves,
           const CentreTerms* centre_terms, Index n, Lead* leads, const double* state, int iteration) {
    if (has_converged(state, iteration)) return;
    const Index start = (Index)(blockIdx.x / SPLITS) * BLOCK_POINTS;
    const int split = blockIdx.x % SPLITS;
    float least[LANE_POINTS], second[LANE_POINTS];
    int best_tile[LANE_POINTS];
#pragma unroll
    for (int p = 0; p < LANE_POINTS; ++p) least[p] = second[p] = infinity(), best_tile[p] = 0;
    for_each_tile(
        {point_halves, point_errors, centre_halves, centre_terms},
        [&](int first, int step) { return start + first + step; }, CENTRE_TILES * split / SPLITS,
        CENTRE_TILES * (split + 1) / SPLITS, [&](int tile, Bounds& bounds) {
#pragma unroll
            for (int p = 0; p < LANE_POINTS; ++p) {
                const float before = least[p];
#pragma unroll
                for (int c = 0; c < LANE_CENTRES; ++c) {
                    const float bound = tagged(bounds.at(p, c), c);  // Cheaper than an index beside it.
                    second[p] = fminf(second[p], fmaxf(least[p], bound));
                    least[p] = fminf(least[p], bound);
                }
                if (least[p] < before) best_tile[p] = tile;
            }
        });
#pragma unroll
    for (int p = 0; p < LANE_POINTS; ++p) {
        const int q = threadIdx.x % 4, tag = __float_as_uint(least[p]) % LANE_CENTRES;
        Lead lead{least[p], second[p], best_tile[p] * BLOCK_CENTRES + centre_in_tile(tag, q)};
        for (int lanes = 1; lanes < 4; lanes *= 2)
            lead.merge({__shfl_xor_sync(ALL_LANES, lead.least, lanes), __shfl_xor_sync(ALL_LANES, lead.second, lanes),
                        __shfl_xor_sync(ALL_LANES, lead.label, lanes)});
        if (const Index i = start + point_in_block(p); q == p % 4 && i < n)
            leads[(split * WARPS_ACROSS + warp_across()) * n + i] = lead;
    }
}

extern "C" __global__ void triage(const Lead* __restrict__ leads, Index n, const float* point_errors,
                                  const CentreTerms* centre_terms, Winner* winners, Doubt* doubts,
                                  int* doubt_counts, const double* state, int iteration) {
    const Index i = thread_number();
    if (has_converged(state, iteration) || i >= n) return;
    Lead lead = leads[i];
    for (int part = 1; part < SPLITS * WARPS_ACROSS; ++part) lead.merge(leads[part * n + i]);
    const CentreTerms terms = centre_terms[lead.label];
    const float limit = lead.least + 2 * (point_errors[i] * terms.error + SLACK / (1 - SLACK) * terms.offset);
    const bool is_sure = lead.second > limit;
    winners[i] = is_sure ? lead.label : ~0ull << 32;
    if (!is_sure) doubts[atomicAdd(&doubt_counts[iteration], 1)] = {(int)i, limit};
}

// A quad works out |c|^2 - 2 x.c, and offers it as the point's winner. Every lane of the warp must call this.
__device__ void offer(bool has_work, const Piece* x, const float* table, int point, int centre, Winner* winners) {
    const float* row = table + (Index)centre * ROW;
    float score = 0;
    if (has_work) {
        if (threadIdx.x % 4 == 0) score = row[D];
#pragma unroll 12
        for (int first = 0; first < PIECES; first += 4) {
            const int at = first + threadIdx.x % 4;
            if (PIECES % 4 != 0 && at >= PIECES) continue;
            const Piece own = x[(Index)point * PIECES + at], theirs = ((const Piece*)row)[at];
#pragma unroll
            for (int f = 0; f < PIECE; ++f) score = fmaf(own.value[f], theirs.value[f], score);
        }
    }
    for (int lanes = 1; lanes < 4; lanes *= 2) score += __shfl_xor_sync(ALL_LANES, score, lanes);
    const unsigned bits = __float_as_uint(score), ordered = score < 0 ? ~bits : bits | 1u << 31;
    if (has_work && threadIdx.x % 4 == 0) atomicMin(&winners[point], (Winner)ordered << 32 | centre);
}

// A lane's pairs of a point p and a centre c that are still to be scored, as bit LANE_CENTRES p + c.
struct Candidates {
    unsigned long long low = 0, high = 0;

    __device__ int first() const { return low ? __ffsll(low) - 1 : 63 + __ffsll(high); }
    __device__ void drop_first() { low ? low &= low - 1 : high &= high - 1; }
};

// The host does not know how many points are in doubt, so the blocks share out the tiles themselves.
extern "C" __global__ void __launch_bounds__(THREADS)
    settle(const uint4* point_halves, const float* point_errors, const uint4* centre_halves,
           const CentreTerms* centre_terms, const Piece* __restrict__ x, const float* __restrict__ table,
           const Doubt* __restrict__ doubts, const int* doubt_counts, Winner* winners, const double* state,
           int iteration) {
    if (has_converged(state, iteration)) return;
    const int count = doubt_counts[iteration];
    const Index tiles = (Index)((count + BLOCK_POINTS - 1) / BLOCK_POINTS) * CENTRE_TILES;
    const Index end = tiles * (blockIdx.x + 1) / gridDim.x;
    for (Index next = tiles * blockIdx.x / gridDim.x; next < end;) {
        const int start = next / CENTRE_TILES * BLOCK_POINTS, first_tile = next % CENTRE_TILES;
        const int end_tile = min((Index)CENTRE_TILES, first_tile + end - next);
        next += end_tile - first_tile;
        const auto point_at = [&](int first, int step) -> Index {
            return doubts[min(start + first + step, count - 1)].point;
        };
        float limits[LANE_POINTS];
#pragma unroll
        for (int p = 0; p < LANE_POINTS; ++p)
            limits[p] = start + point_in_block(p) < count ? doubts[start + point_in_block(p)].limit : -infinity();
        const auto score_candidates = [&](int tile, Bounds& bounds) {
            Candidates own;
#pragma unroll
            for (int p = 0; p < LANE_POINTS; ++p) {
                unsigned allowed = 0;
#pragma unroll
                for (int c = 0; c < LANE_CENTRES; ++c)
                    if (bounds.at(p, c) <= limits[p]) allowed |= 1u << c;
                (p < 4 ? own.low : own.high) |= (unsigned long long)allowed << LANE_CENTRES * (p % 4);
            }
            while (const unsigned having = __ballot_sync(ALL_LANES, own.low || own.high)) {
                const unsigned in_quad = having >> (threadIdx.x % 32 / 4 * 4) & 15;
                const int q = (__ffs(in_quad) - 1) & 3, pair = __shfl_sync(ALL_LANES, own.first(), q, 4);
                if (q == threadIdx.x % 4) own.drop_first();
                offer(in_quad != 0, x, table, point_at(point_in_block(pair / LANE_CENTRES), 0),
                      tile * BLOCK_CENTRES + centre_in_tile(pair % LANE_CENTRES, q), winners);
            }
        };
        for_each_tile({point_halves, point_errors, centre_halves, centre_terms}, point_at, first_tile, end_tile,
                      score_candidates);
        __syncthreads();
    }
}

// After the first iteration few labels change, so this reads a fraction of the points.
extern "C" __global__ void amend_sums(const float* __restrict__ x, Index n, const Winner* winners, int* labels,
                                      double* sums, const double* state, int iteration) {
    if (has_converged(state, iteration)) return;
    const Index i = thread_number();
    const int lane = threadIdx.x % 32;
    const int before = i < n && iteration > 0 ? labels[i] : -1, after = i < n ? (int)winners[i] : -1;
    if (after != before) {
        labels[i] = after;
        atomicAdd(&sums[(Index)after * SUMS_ROW + D], 1.0);
        if (before >= 0) atomicAdd(&sums[(Index)before * SUMS_ROW + D], -1.0);
    }
    for (unsigned changed = __ballot_sync(ALL_LANES, after != before); changed; changed &= changed - 1) {
        const int owner = __ffs(changed) - 1;
        const Index from = __shfl_sync(ALL_LANES, before, owner), to = __shfl_sync(ALL_LANES, after, owner);
        const float* point = x + (i - lane + owner) * D;
        constexpr int BATCH = 8;  // Loads that are in flight together.
        for (int first = lane; first < D; first += 32 * BATCH) {
            float values[BATCH];
#pragma unroll
            for (int b = 0; b < BATCH; ++b) values[b] = first + 32 * b < D ? point[first + 32 * b] : 0;
#pragma unroll
            for (int b = 0; b < BATCH; ++b) {
                const int f = first + 32 * b;
                if (f < D) atomicAdd(&sums[to * SUMS_ROW + f], (double)values[b]);
                if (f < D && from >= 0) atomicAdd(&sums[from * SUMS_ROW + f], -(double)values[b]);
            }
        }
    }
}
