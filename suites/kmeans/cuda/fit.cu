// Lloyd's algorithm with no distance matrix:
//
//   label[i]  = argmin over j of |c[j]|^2 - 2 x[i].c[j], the lowest j on a tie
//   c[j]      = the mean of the points with label j
//
// These kernels serve every shape. The labels and the sums come from assign.cu, or for wide points from
// screen.cu. The host queues every iteration at once; those after convergence return immediately, so that
// nothing is read back until the end.

constexpr int PLAIN_THREADS = 256;  // In a block of every kernel but those that score the centres.

// Slots of `state`, which starts as zeros. SHIFTS + i is the summed squared shift of iteration i.
constexpr int INERTIA = 0, SETTLED_SHIFT = 1, SHIFTS = 2;

// An iteration that was passed over leaves a shift of 0, which passes over the next one as well.
__device__ bool has_converged(const double* state, int iteration) {
    return iteration > 0 && state[SHIFTS + iteration - 1] <= state[SETTLED_SHIFT];
}

__device__ double warp_sum(double value) {
    for (int lanes = 16; lanes > 0; lanes /= 2) value += __shfl_xor_sync(ALL_LANES, value, lanes);
    return value;
}

// Additions to one address queue up, so a block makes only one. Every thread must call this.
__device__ void add_block_sum(double* total, double value) {
    __shared__ double of_warps[PLAIN_THREADS / 32];
    value = warp_sum(value);
    if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = value;
    __syncthreads();
    if (threadIdx.x > 0) return;
    for (int warp = 1; warp < PLAIN_THREADS / 32; ++warp) value += of_warps[warp];
    if (value != 0) atomicAdd(total, value);
}

__device__ Index thread_number() { return (Index)blockIdx.x * PLAIN_THREADS + threadIdx.x; }

// Each feature's sum and sum of squares, taken around the first point so that an offset cannot cancel.
// The stride is a whole number of points, so a thread stays with the same features.
extern "C" __global__ void moments(const Piece* __restrict__ x, Index n, double* sums_and_squares) {
    __shared__ double partial[2][PLAIN_THREADS * PIECE];
    const Index stride = (Index)gridDim.x * PLAIN_THREADS / PIECES * PIECES;
    double sum[PIECE] = {}, squares[PIECE] = {};
    if (thread_number() < stride) {
        const Piece origin = x[thread_number() % PIECES];
#pragma unroll 4
        for (Index at = thread_number(); at < n * PIECES; at += stride) {
            const Piece piece = x[at];
            for (int f = 0; f < PIECE; ++f) {
                const double value = piece.value[f] - origin.value[f];
                sum[f] += value, squares[f] += value * value;
            }
        }
    }
    for (int f = 0; f < PIECE; ++f)
        partial[0][threadIdx.x * PIECE + f] = sum[f], partial[1][threadIdx.x * PIECE + f] = squares[f];
    __syncthreads();
    for (int first = threadIdx.x; first < min(D, PLAIN_THREADS * PIECE); first += PLAIN_THREADS) {
        const int feature = ((Index)blockIdx.x * PLAIN_THREADS * PIECE + first) % D;
        for (int power = 0; power < 2; ++power) {
            double total = 0;
            for (int i = first; i < PLAIN_THREADS * PIECE; i += D) total += partial[power][i];
            atomicAdd(&sums_and_squares[power * D + feature], total);
        }
    }
}

// One warp writes one centre's row of the table.
__device__ void tabulate(const float* centre, float* row, int lane) {
    double square = 0;
    for (int f = lane; f < D; f += 32) {
        row[f] = -2 * centre[f];
        square += (double)centre[f] * centre[f];
    }
    square = warp_sum(square);
    if (D + lane < ROW) row[D + lane] = lane == 0 ? square : 0;
}

// A warp per centre. The first also turns the moments into the shift at which the fit stops.
extern "C" __global__ void begin(const float* initial, Index n, double tolerance, const double* sums_and_squares,
                                 float* centres, float* table, double* state) {
    const Index j = thread_number() / 32;
    const int lane = threadIdx.x % 32;
    if (j >= K) return;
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

// A warp moves a centre to its points' mean, and clears its sums unless the next iteration amends them.
// Returns the lane's share of the squared shift.
__device__ double move_centre(double* sum, float* centre_before, float* centre, float* row, int lane) {
    const double count = sum[D];
    double shift = 0;
    for (int f = lane; f < D; f += 32) {
        const float before = centre[f], after = count > 0 ? (float)(sum[f] / count) : before;
        centre_before[f] = before, centre[f] = after;
        if (!AMENDS_SUMS) sum[f] = 0;
        shift += ((double)after - before) * ((double)after - before);
    }
    tabulate(centre, row, lane);
    __syncwarp();
    if (lane == 0 && !AMENDS_SUMS) sum[D] = 0;
    return shift;
}

extern "C" __global__ void move(double* sums, float* centres_before, float* centres, float* table,
                                double* state, int iteration) {
    if (has_converged(state, iteration)) return;
    double shift = 0;
    if (const Index j = thread_number() / 32; j < K)
        shift = move_centre(sums + j * SUMS_ROW, centres_before + j * D, centres + j * D, table + j * ROW,
                            threadIdx.x % 32);
    add_block_sum(&state[SHIFTS + iteration], shift);
}

extern "C" __global__ void inertia(const Piece* __restrict__ x, Index n, const int* __restrict__ labels,
                                   const Piece* __restrict__ centres, double* state) {
    double sum = 0;
#pragma unroll 4
    for (Index at = thread_number(); at < n * PIECES; at += (Index)gridDim.x * PLAIN_THREADS) {
        const Piece piece = x[at], centre = centres[(Index)labels[at / PIECES] * PIECES + at % PIECES];
        float squares = 0;
        for (int f = 0; f < PIECE; ++f) {
            const float difference = piece.value[f] - centre.value[f];
            squares += difference * difference;
        }
        sum += squares;
    }
    add_block_sum(&state[INERTIA], sum);
}
