// Lloyd's algorithm with no distance matrix:
//
//   label[i]  = argmin over j of |c[j]|^2 - 2 x[i].c[j], the lowest j on a tie
//   c[j]      = the mean of the points with label j
//
// `assign` does the argmin and gathers the sums in one pass over the points. It is bound by float32
// multiply-adds, so each thread keeps several points in registers, and a centre that is read once
// from shared memory serves them all. The host queues every iteration at once; those after
// convergence return immediately, so that nothing is read back until the end.
//
// Compiled for one shape, with these macros:
//   D            features
//   ROW          floats in a row of `table`: -2 c, then |c|^2, padded to a multiple of four
//   THREADS      threads in a block
//   POINTS       points per thread
//   STAGED       rows of `table` in shared memory at a time; 0 if a point is too wide for registers
//   SHARED_SUMS  whether a block gathers its sums in shared memory before adding them to the total

typedef long long Index;
constexpr int TILE = THREADS * POINTS;
constexpr int SUMS_ROW = D + 1;  // A cluster's sum, then its count.
constexpr int CENTRES_UNROLLED = D > 16 ? 2 : 4;

// Slots of `state`, which starts as zeros. SHIFTS + i is the summed squared shift of iteration i.
constexpr int INERTIA = 0, SETTLED_SHIFT = 1, SHIFTS = 2;

// An iteration that was passed over leaves a shift of 0, which passes over the next one as well.
__device__ bool has_converged(const double* state, int iteration) {
    return iteration > 0 && state[SHIFTS + iteration - 1] <= state[SETTLED_SHIFT];
}

__device__ double warp_sum(double value) {
    for (int lanes = 16; lanes > 0; lanes /= 2) value += __shfl_xor_sync(0xffffffff, value, lanes);
    return value;
}

__device__ Index thread_number() { return (Index)blockIdx.x * THREADS + threadIdx.x; }

// Each feature's sum and sum of squares, taken around the first point so that an offset cannot cancel.
// The stride is a multiple of D, so a thread stays with one feature.
extern "C" __global__ void moments(const float* __restrict__ x, Index n, double* sums_and_squares) {
    __shared__ double partial[2][THREADS];
    const Index stride = (Index)gridDim.x * THREADS / D * D;
    const int feature = thread_number() % D;
    double sum = 0, squares = 0;
    if (thread_number() < stride) {
        const double origin = x[feature];
#pragma unroll 4
        for (Index element = thread_number(); element < n * D; element += stride) {
            const double value = x[element] - origin;
            sum += value;
            squares += value * value;
        }
    }
    partial[0][threadIdx.x] = sum;
    partial[1][threadIdx.x] = squares;
    __syncthreads();
    if (threadIdx.x >= D) return;
    for (int other = threadIdx.x + D; other < THREADS; other += D) {
        sum += partial[0][other];
        squares += partial[1][other];
    }
    atomicAdd(&sums_and_squares[feature], sum);
    atomicAdd(&sums_and_squares[D + feature], squares);
}

// One warp writes one centre's row of the table.
__device__ void tabulate(const float* centre, float* row, int lane) {
    double square = 0;
    for (int f = lane; f < D; f += 32) {
        row[f] = -2 * centre[f];
        square += (double)centre[f] * centre[f];
    }
    square = warp_sum(square);
    if (lane == 0) row[D] = square;
}

// A warp per centre. The first also turns the moments into the shift at which the fit stops.
extern "C" __global__ void begin(const float* initial, int k, Index n, double tolerance,
                                 const double* sums_and_squares, float* centres, float* table,
                                 double* state) {
    const Index j = thread_number() / 32;
    const int lane = threadIdx.x % 32;
    if (j >= k) return;
    for (int f = lane; f < D; f += 32) centres[j * D + f] = initial[j * D + f];
    tabulate(initial + j * D, table + j * ROW, lane);
    if (j > 0) return;
    double variances = 0;
    for (int f = lane; f < D; f += 32) {
        const double mean = sums_and_squares[f] / n;
        variances += fmax(0.0, sums_and_squares[D + f] / n - mean * mean);
    }
    variances = warp_sum(variances);
    if (lane == 0) state[SETTLED_SHIFT] = tolerance * variances / D;
}

#if STAGED
// The labels of a thread's points. Threads past the end repeat the last point, and so keep every barrier.
__device__ void nearest(const float* __restrict__ x, Index n, Index first, const float* __restrict__ table,
                        int k, float4* staged, int (&label)[POINTS]) {
    float point[POINTS][D], least[POINTS];
#pragma unroll
    for (int p = 0; p < POINTS; ++p) {
        const float* source = x + min(first + p * THREADS + threadIdx.x, n - 1) * D;
        source = (const float*)__builtin_assume_aligned(source, D % 4 == 0 ? 16 : D % 2 == 0 ? 8 : 4);
#pragma unroll
        for (int f = 0; f < D; ++f) point[p][f] = source[f];
        least[p] = __int_as_float(0x7f800000);  // Infinity.
        label[p] = 0;
    }
    for (int start = 0; start < k; start += STAGED) {
        const int count = min(STAGED, k - start);
        __syncthreads();
        for (int i = threadIdx.x; i < count * (ROW / 4); i += THREADS)
            staged[i] = ((const float4*)table)[(Index)start * (ROW / 4) + i];
        __syncthreads();
#pragma unroll CENTRES_UNROLLED
        for (int j = 0; j < count; ++j) {
            __align__(16) float row[ROW];
#pragma unroll
            for (int i = 0; i < ROW / 4; ++i) ((float4*)row)[i] = staged[j * (ROW / 4) + i];
#pragma unroll
            for (int p = 0; p < POINTS; ++p) {
                float score = row[D];
#pragma unroll
                for (int f = 0; f < D; ++f) score = fmaf(point[p][f], row[f], score);
                if (score < least[p]) least[p] = score, label[p] = start + j;
            }
        }
    }
}
#else
// For wide points the roles are swapped: registers hold the scores of a few centres, and the point
// streams past them.
__device__ void nearest(const float* __restrict__ x, Index n, Index first, const float* __restrict__ table,
                        int k, float4*, int (&label)[POINTS]) {
    constexpr int CENTRES = 8;
    const float* point = x + min(first + threadIdx.x, n - 1) * D;
    float least = __int_as_float(0x7f800000);
    label[0] = 0;
    for (int start = 0; start < k; start += CENTRES) {
        const float* row[CENTRES];
        float score[CENTRES];
#pragma unroll
        for (int j = 0; j < CENTRES; ++j) {
            row[j] = table + (Index)min(start + j, k - 1) * ROW;  // A repeat of the last never wins.
            score[j] = row[j][D];
        }
#pragma unroll 4
        for (int f = 0; f < D; ++f)
#pragma unroll
            for (int j = 0; j < CENTRES; ++j) score[j] = fmaf(point[f], row[j][f], score[j]);
#pragma unroll
        for (int j = 0; j < CENTRES; ++j)
            if (score[j] < least) least = score[j], label[0] = start + j;
    }
}
#endif

// A block per tile of points. Its float32 sums thus have at most TILE terms, and the totals are float64.
extern "C" __global__ void __launch_bounds__(THREADS)
    assign(const float* __restrict__ x, Index n, const float* __restrict__ table, int k, int* labels,
           double* sums, const double* state, int iteration) {
    __shared__ float4 staged[STAGED ? STAGED * ROW / 4 : 1];
    __shared__ int tile_labels[TILE];
    extern __shared__ float tile_sums[];
    if (has_converged(state, iteration)) return;
    if (SHARED_SUMS)
        for (int i = threadIdx.x; i < k * SUMS_ROW; i += THREADS) tile_sums[i] = 0;

    const Index first = (Index)blockIdx.x * TILE;
    const int count = min((Index)TILE, n - first);
    int label[POINTS];
    nearest(x, n, first, table, k, staged, label);
#pragma unroll
    for (int p = 0; p < POINTS; ++p) {
        const int i = p * THREADS + threadIdx.x;
        if (i < count) labels[first + i] = tile_labels[i] = label[p];
    }
    __syncthreads();

    // Neighbouring threads take neighbouring features, so reads coalesce and atomics rarely collide.
    for (int element = threadIdx.x; element < count * SUMS_ROW; element += THREADS) {
        const int i = element / SUMS_ROW, f = element % SUMS_ROW;
        const float value = f < D ? x[(first + i) * D + f] : 1;
        if (SHARED_SUMS)
            atomicAdd(&tile_sums[tile_labels[i] * SUMS_ROW + f], value);
        else
            atomicAdd(&sums[(Index)tile_labels[i] * SUMS_ROW + f], (double)value);
    }
    if (!SHARED_SUMS) return;
    __syncthreads();
    for (int i = threadIdx.x; i < k * SUMS_ROW; i += THREADS)
        if (tile_sums[i] != 0) atomicAdd(&sums[i], (double)tile_sums[i]);
}

// A warp per centre moves it to its points' mean, and clears its sums for the next iteration.
extern "C" __global__ void move(double* sums, int k, float* centres_before, float* centres, float* table,
                                double* state, int iteration) {
    const Index j = thread_number() / 32;
    const int lane = threadIdx.x % 32;
    if (j >= k || has_converged(state, iteration)) return;
    double* sum = sums + j * SUMS_ROW;
    const double count = sum[D];
    double shift = 0;
    for (int f = lane; f < D; f += 32) {
        const float before = centres[j * D + f], after = count > 0 ? (float)(sum[f] / count) : before;
        centres_before[j * D + f] = before;
        centres[j * D + f] = after;
        shift += ((double)after - before) * ((double)after - before);
        sum[f] = 0;
    }
    tabulate(centres + j * D, table + j * ROW, lane);
    shift = warp_sum(shift);
    __syncwarp();
    if (lane > 0) return;
    sum[D] = 0;
    if (shift > 0) atomicAdd(&state[SHIFTS + iteration], shift);
}

extern "C" __global__ void inertia(const float* __restrict__ x, Index n, const int* __restrict__ labels,
                                   const float* __restrict__ centres, double* state) {
    double sum = 0;
#pragma unroll 4
    for (Index element = thread_number(); element < n * D; element += (Index)gridDim.x * THREADS) {
        const float difference = x[element] - centres[(Index)labels[element / D] * D + element % D];
        sum += difference * difference;
    }
    sum = warp_sum(sum);
    if (threadIdx.x % 32 == 0) atomicAdd(&state[INERTIA], sum);
}
