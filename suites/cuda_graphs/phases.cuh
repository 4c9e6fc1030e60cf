// What every schedule shares. For each row, y = softmax(x * rsqrt(mean(x^2) + 1e-5)) in three phases:
//   A  the row's maximum and sum of squares,
//   B  its sum of exponentials, which needs A's results,
//   C  the normalised output, which needs B's.
// Block b works on tile b % TILES of row b / TILES. The macros COLUMNS, TILE_COLUMNS and THREADS fix
// the shape, so that loops unroll and bounds checks vanish where the tiles are whole.

constexpr int TILES = (COLUMNS - 1) / TILE_COLUMNS + 1;
constexpr int WARPS = THREADS / 32;

// The floats of one access. Rows start on 16-byte boundaries only if their length allows it.
constexpr int PACK = COLUMNS % 4 == 0 ? 4 : 1;
struct alignas(4 * PACK) Pack {
    float values[PACK];
};

constexpr int STEPS = (TILE_COLUMNS / PACK + THREADS - 1) / THREADS;
constexpr bool TILES_ARE_WHOLE = COLUMNS % TILE_COLUMNS == 0 && TILE_COLUMNS % (PACK * THREADS) == 0;

struct Tile {
    unsigned row = blockIdx.x / TILES, index = blockIdx.x % TILES;

    // This thread's pack at one step, counted from the start of the tile.
    __device__ size_t pack(int step) const { return (size_t)step * THREADS + threadIdx.x; }

    __device__ bool has(int step) const {
        const int packs = min(TILE_COLUMNS, COLUMNS - (int)index * TILE_COLUMNS) / PACK;
        return TILES_ARE_WHOLE || step * THREADS < packs - (int)threadIdx.x;
    }

    __device__ size_t start() const { return (size_t)row * (COLUMNS / PACK) + index * (TILE_COLUMNS / PACK); }
};

// Phase A's partial result. Like phase B's, it starts as the neutral element of `add`.
struct alignas(8) Moments {
    float maximum, squares;

    __device__ static Moments none() { return {-3.402823466e38f, 0.0f}; }

    __device__ void add(Moments other) {
        maximum = fmaxf(maximum, other.maximum);
        squares += other.squares;
    }

    __device__ void add(Pack pack) {
        for (float value : pack.values) add(Moments{value, value * value});
    }

    __device__ Moments in_lane(int distance) const {
        return {__shfl_xor_sync(~0u, maximum, distance), __shfl_xor_sync(~0u, squares, distance)};
    }
};

struct Total {
    float sum;

    __device__ static Total none() { return {0.0f}; }

    __device__ void add(Total other) { sum += other.sum; }

    __device__ void add(Pack pack) {
        for (float value : pack.values) sum += value;
    }

    __device__ Total in_lane(int distance) const { return {__shfl_xor_sync(~0u, sum, distance)}; }
};

// exp((x - maximum) / rms) as one multiply-add and one base-2 exponential. The rounding of `shift` scales
// a whole row by one factor, which phase C divides out.
struct Exponential {
    float scale, shift;

    __device__ explicit Exponential(Moments row)
        : scale(1.442695041f * rsqrtf(row.squares * (1.0f / COLUMNS) + 1e-5f)), shift(-row.maximum * scale) {}

    __device__ Pack operator()(Pack pack) const {
        for (float& value : pack.values) value = exp2f(fmaf(value, scale, shift));
        return pack;
    }
};

__device__ inline Pack scaled(Pack pack, float factor) {
    for (float& value : pack.values) value *= factor;
    return pack;
}

// Over each group of LANES neighbouring lanes, all of which get the result.
template <int LANES = 32, typename Partial>
__device__ Partial over_lanes(Partial own) {
#pragma unroll
    for (int distance = LANES / 2; distance > 0; distance /= 2) own.add(own.in_lane(distance));
    return own;
}

// Each group of LANES adds up the array for itself, which takes less time than sharing one result.
template <int COUNT, int LANES = 32, typename Partial>
__device__ Partial over_array(const Partial* partials) {
    constexpr int SHARE = (COUNT + LANES - 1) / LANES;
    const int first = threadIdx.x % LANES * SHARE;
    Partial own = Partial::none();
#pragma unroll 16
    for (int i = 0; i < SHARE; ++i)
        if (COUNT % LANES == 0 || first + i < COUNT) own.add(partials[first + i]);
    return over_lanes<LANES>(own);
}

// Thread 0 writes the block's result. `scratch` is 256 bytes of shared memory: a slot for each warp.
template <typename Partial>
__device__ void write_over_block(Partial own, void* scratch, Partial* result) {
    Partial* of_warps = static_cast<Partial*>(scratch);
    own = over_lanes(own);
    if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = own;
    __syncthreads();
    if (threadIdx.x >= 32) return;
    own = over_array<WARPS>(of_warps);
    if (threadIdx.x == 0) *result = own;
}
