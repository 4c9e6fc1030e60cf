// What every part of the fused fit shares. layout.py joins the parts, and sets these macros:
//   D, K          features and centres
//   THREADS       threads in a block of `assign`
//   POINTS        points per thread
//   STAGED        centres in shared memory at a time, a multiple of GROUP
//   GROUP         centres that are scored together
//   CHAINS        lists into which a block sorts its points, a multiple of K; 0 if that would not pay
//   SHARED_BYTES  shared memory that `assign` is launched with

typedef long long Index;
constexpr int TILE = THREADS * POINTS;
constexpr int ROW = (D + 4) / 4 * 4;  // A centre's row of the table: -2 c, |c|^2, and zeros.
constexpr int SUMS_ROW = D + 1;       // A cluster's sum, then its count.
constexpr unsigned ALL_LANES = 0xffffffff;

// The widest stretch of a point that is always aligned, and so takes one load.
constexpr int PIECE = D % 4 == 0 ? 4 : D % 2 == 0 ? 2 : 1;
constexpr int PIECES = D / PIECE;
struct alignas(4 * PIECE) Piece {
    float value[PIECE];
};

// Some of the points. Threads past its end repeat the last point, and so keep every barrier.
struct Tile {
    const Piece* __restrict__ pieces;
    int count;

    __device__ const Piece* point(int i) const { return pieces + (Index)min(i, count - 1) * PIECES; }
};

__device__ float infinity() { return __int_as_float(0x7f800000); }
