// Lower bounds on the scores of a block's points, from one float16 product on tensor cores:
//
//   bound[i, j] = offset[j] - error[i] error[j] + u[i].v[j]
//
// A warp keeps the bounds of 64 points by 64 centres in registers. layout.py sets these macros:
//   WARPS_DOWN    warps in a block that have different points
//   WARPS_ACROSS  warps in a block that have different centres
//   STAGES        chunks of features that are in shared memory, or on their way there
//   RESIDENT      whether the points stay in shared memory while the centres pass
//   SPLITS        blocks of `screen` that share the same points, each with a part of the centres
//   SHARED_BYTES  shared memory that `screen` and `settle` are launched with

constexpr int WARP_TILE = 64, THREADS = 32 * WARPS_DOWN * WARPS_ACROSS;
constexpr int BLOCK_POINTS = WARP_TILE * WARPS_DOWN, BLOCK_CENTRES = WARP_TILE * WARPS_ACROSS;
constexpr int CENTRE_TILES = (K + BLOCK_CENTRES - 1) / BLOCK_CENTRES;
static_assert(THREADS % 64 == 0, "a thread stages rows that are a multiple of eight apart");
constexpr int LANE_POINTS = 8, LANE_CENTRES = 16;  // The four lanes of a quad have the same points.

struct Operands {
    const uint4* point_halves;
    const float* point_errors;
    const uint4* centre_halves;
    const CentreTerms* centre_terms;
};

// A row's chunk is eight octets. Octet o of row r lies at o ^ r % 8, so that eight rows use all banks.
struct Staged {
    uint4 points[RESIDENT ? CHUNKS : STAGES][BLOCK_POINTS][8];
    uint4 centres[STAGES][BLOCK_CENTRES][8];
    CentreTerms terms[STAGES][BLOCK_CENTRES];
};
static_assert(sizeof(Staged) == SHARED_BYTES, "layout.py has miscounted");

__device__ int warp_down() { return threadIdx.x / 32 / WARPS_ACROSS; }
__device__ int warp_across() { return threadIdx.x / 32 % WARPS_ACROSS; }

// Where a lane's point p lies in its block, and where centre c of the quad's lane q lies in its tile.
__device__ int point_in_block(int p) { return warp_down() * WARP_TILE + 8 * p + threadIdx.x % 32 / 4; }
__device__ int centre_in_tile(int c, int q) { return warp_across() * WARP_TILE + c / 2 * 8 + 2 * q + c % 2; }

struct Bounds {
    float sums[LANE_POINTS / 2][LANE_CENTRES / 2][4];

    __device__ float& at(int p, int c) { return sums[p / 2][c / 2][p % 2 * 2 + c % 2]; }

    __device__ void begin(const float (&errors)[LANE_POINTS], const CentreTerms* terms) {
#pragma unroll
        for (int c = 0; c < LANE_CENTRES; c += 2) {
            const float4 two = *(const float4*)&terms[centre_in_tile(c, threadIdx.x % 4)];
#pragma unroll
            for (int p = 0; p < LANE_POINTS; ++p)
                at(p, c) = fmaf(-errors[p], two.y, two.x), at(p, c + 1) = fmaf(-errors[p], two.w, two.z);
        }
    }

    // Adds features 16 slice to 16 slice + 15 of the chunks at these addresses.
    __device__ void add(unsigned points, unsigned centres, int slice) {
        const unsigned lane = threadIdx.x % 32;
        points += 128 * (warp_down() * WARP_TILE + lane % 16) + 16 * ((2 * slice + lane / 16) ^ lane % 8);
        centres += 128 * (warp_across() * WARP_TILE + lane / 16 * 8 + lane % 8);
        centres += 16 * ((2 * slice + lane / 8 % 2) ^ lane % 8);
        unsigned u[4][4], v[4][4];
#pragma unroll
        for (int i = 0; i < 4; ++i) load_matrices(u[i], points + 2048 * i), load_matrices(v[i], centres + 2048 * i);
#pragma unroll
        for (int j = 0; j < 8; ++j)
#pragma unroll
            for (int i = 0; i < 4; ++i) multiply_add(sums[i][j], u[i], v[j / 2][j % 2 * 2], v[j / 2][j % 2 * 2 + 1]);
    }
};

// Starts to copy a chunk of ROWS rows. `row_at` gives the number in `halves` of each.
template <int ROWS, class RowAt>
__device__ void stage_rows(uint4 (&to)[ROWS][8], const uint4* halves, RowAt row_at, int chunk) {
    const unsigned first = threadIdx.x / 8, octet = threadIdx.x % 8;
    const unsigned place = shared_address(&to[first][octet ^ first % 8]);
#pragma unroll
    for (int row = 0; row < ROWS; row += THREADS / 8)
        start_copy(place + 128 * row, halves + row_at(first, row) * OCTETS + 8 * chunk + octet);
}

// Calls `visit(tile, bounds)` for each tile of centres in a range. The block's point `first + step` is
// number `point_at(first, step)`: the two are kept apart so that a constant step folds into the address.
template <class PointAt, class Visit>
__device__ void for_each_tile(Operands from, PointAt point_at, int first_tile, int end_tile, Visit visit) {
    extern __shared__ uint4 shared[];
    Staged& staged = *(Staged*)shared;
    int next_tile = first_tile, next_chunk = 0, next_stage = 0;
    const auto fetch = [&] {
        if (next_tile < end_tile) {
            const Index start = (Index)next_tile * BLOCK_CENTRES;
            if (!RESIDENT || next_tile == first_tile)
                stage_rows(staged.points[RESIDENT ? next_chunk : next_stage], from.point_halves, point_at, next_chunk);
            const auto centre_at = [&](int first, int step) { return start + first + step; };
            stage_rows(staged.centres[next_stage], from.centre_halves, centre_at, next_chunk);
            if (const int j = 2 * threadIdx.x; next_chunk == 0 && j < BLOCK_CENTRES)
                start_copy(shared_address(&staged.terms[next_stage][j]), from.centre_terms + start + j);
        }
        end_batch_of_copies();
        if (++next_chunk == CHUNKS) next_chunk = 0, ++next_tile;
        if (++next_stage == STAGES) next_stage = 0;
    };
#pragma unroll 1
    for (int ahead = 1; ahead < STAGES; ++ahead) fetch();
    float errors[LANE_POINTS];
#pragma unroll
    for (int p = 0; p < LANE_POINTS; ++p) errors[p] = from.point_errors[point_at(point_in_block(0), 8 * p)];

    // After this barrier the coming stage has arrived, and every warp has done with the one before.
    const auto await_stage = [] { await_batches_but<STAGES - 2>(), __syncthreads(); };
    int stage = 0;
#pragma unroll 1
    for (int tile = first_tile; tile < end_tile; ++tile) {
        Bounds bounds;
        await_stage();
        bounds.begin(errors, staged.terms[stage]);
#pragma unroll 1
        for (int chunk = 0; chunk < CHUNKS; ++chunk) {
            if (chunk > 0) await_stage();
            const unsigned points = shared_address(staged.points[RESIDENT ? chunk : stage]);
            const unsigned centres = shared_address(staged.centres[stage]);
            bounds.add(points, centres, 0);
            fetch();  // Now, while the tensor cores have work.
#pragma unroll
            for (int slice = 1; slice < CHUNK / 16; ++slice) bounds.add(points, centres, slice);
            if (++stage == STAGES) stage = 0;
        }
        visit(tile, bounds);
    }
}
