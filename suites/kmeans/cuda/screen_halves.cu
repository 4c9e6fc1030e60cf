// Points and centres in float16, each with a bound on what that does to its scores.
//
// Let u = s (x - mean) and v = -2 s (c - mean), so that t = |v|^2 / 4 + u.v orders the centres as their
// distances do. The mean takes out a common offset, and s, a power of two, fits everything into float16.
// Rounding changes u by du and v by dv, both of which are measured. With |u| and |v| the greater of the
// lengths before and after, Cauchy-Schwarz gives, for any RATIO:
//
//   |du| |v| + |u| |dv| + SLACK |u| |v|  <=  error(u) error(v)
//   error(u)^2 = (RATIO + SLACK) |u|^2 + |du|^2 / RATIO
//
// So a computed t is within error(u) error(v) + SLACK |v|^2 / 4 of the true one.

constexpr int CHUNK = 64;  // Features that are staged at a time.
constexpr int CHUNKS = (D + CHUNK - 1) / CHUNK;
constexpr int OCTETS = CHUNKS * 8;  // Of float16 values, in a row that is padded with zeros.

// The bound is tightest where |du| = RATIO |u|, which is about what rounding to 11 bits gives.
constexpr float RATIO = 0x1p-12f;
// What float32 loses. A tensor core cuts off, by up to a last place of the largest, each of 16 products,
// the sum so far and the result. The 64 cover the subtraction of the mean, the tag and the other roundings.
constexpr float SLACK = (18 * 4 * CHUNKS + 64) * 0x1p-23f;
constexpr float NEVER_NEAREST = 1e30f;  // Finite, since a tag would turn infinity into NaN.

struct Frame {
    unsigned reach;  // The bits of a float that no feature of a point or a centre is further from the mean.
    float mean[D];

    __device__ float scale() const {
        const int exponent = reach >> 23;  // Twice the reach becomes at most 2^15.
        return __uint_as_float(min(127 + 127 + 13 - exponent, 253) << 23);
    }
};

// A score's lower bound is `offset` - error(u) `error` + u.v.
struct alignas(8) CentreTerms {
    float offset, error;
};

// Later centres are means of points, or stay where they are, so the first ones settle the frame.
extern "C" __global__ void find_frame(const float* x, Index n, const double* sums_and_squares,
                                      const float* centres, Frame* frame) {
    float reach = 0;
    for (Index at = thread_number(); at < (Index)K * D; at += (Index)gridDim.x * PLAIN_THREADS) {
        const int f = at % D;
        const float mean = x[f] + sums_and_squares[f] / n;
        reach = fmaxf(reach, fabsf(centres[at] - mean));
        if (at >= D) continue;
        frame->mean[f] = mean;
        // No point is further from the first than the root of the squares, and neither is the mean.
        reach = fmaxf(reach, 2 * sqrt(sums_and_squares[D + f]));
    }
    for (int lanes = 16; lanes > 0; lanes /= 2) reach = fmaxf(reach, __shfl_xor_sync(ALL_LANES, reach, lanes));
    if (threadIdx.x % 32 == 0) atomicMax(&frame->reach, __float_as_uint(reach));
}

struct Halved {
    float square, error;
};

// Eight lanes write `factor` (row - mean) as float16, or zeros for a row of padding.
__device__ Halved halve(const Piece* row, bool is_padding, const Frame* frame, float factor, uint4* halves) {
    double square = 0;
    float rounded_square = 0, residual_square = 0;
#pragma unroll 2
    for (int octet = threadIdx.x % 8; octet < OCTETS; octet += 8) {
        float values[8] = {};
#pragma unroll
        for (int i = 0; i < 8; i += PIECE) {
            const int f = 8 * octet + i;
            if (is_padding || f >= D) continue;
            const Piece piece = row[f / PIECE];
#pragma unroll
            for (int j = 0; j < PIECE; ++j) values[i + j] = factor * (piece.value[j] - frame->mean[f + j]);
        }
        unsigned pairs[4];
        float own_square = 0;
#pragma unroll
        for (int i = 0; i < 4; ++i) {
            const float low = values[2 * i], high = values[2 * i + 1];
            const float2 rounded = as_floats(pairs[i] = as_halves(low, high));
            own_square += low * low + high * high;
            rounded_square += rounded.x * rounded.x + rounded.y * rounded.y;
            residual_square += (low - rounded.x) * (low - rounded.x) + (high - rounded.y) * (high - rounded.y);
        }
        square += own_square;
        halves[octet] = make_uint4(pairs[0], pairs[1], pairs[2], pairs[3]);
    }
    for (int lanes = 4; lanes > 0; lanes /= 2) {
        square += __shfl_xor_sync(ALL_LANES, square, lanes);
        rounded_square += __shfl_xor_sync(ALL_LANES, rounded_square, lanes);
        residual_square += __shfl_xor_sync(ALL_LANES, residual_square, lanes);
    }
    const float error_square = (RATIO + SLACK) * fmaxf(square, rounded_square) + residual_square / RATIO;
    // The factor is for the rounding of these sums, and the term for squares that underflow.
    return {(float)square, 1.005f * sqrtf(error_square) + 0x1p-50f};
}

extern "C" __global__ void halve_points(const Piece* __restrict__ x, Index n, const Frame* __restrict__ frame,
                                        uint4* halves, float* errors) {
    const Index i = thread_number() / 8;
    const Halved point = halve(x + i * PIECES, i >= n, frame, frame->scale(), halves + i * OCTETS);
    if (threadIdx.x % 8 == 0) errors[i] = point.error;
}

extern "C" __global__ void halve_centres(const Piece* __restrict__ centres, const Frame* __restrict__ frame,
                                         uint4* halves, CentreTerms* terms, const double* state, int iteration) {
    if (has_converged(state, iteration)) return;
    const Index j = thread_number() / 8;
    const Halved centre = halve(centres + j * PIECES, j >= K, frame, -2 * frame->scale(), halves + j * OCTETS);
    if (threadIdx.x % 8 == 0) terms[j] = {j < K ? (1 - SLACK) / 4 * centre.square : NEVER_NEAREST, centre.error};
}
