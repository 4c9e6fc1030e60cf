// What every part of the fused fit shares. layout.py joins the parts, and sets these macros:
//   D, K          features and centres
//   SUMS_ROW      the doubles that a cluster has: its sum, its count, and perhaps padding
//   AMENDS_SUMS   whether an iteration corrects the last one's sums, in place of gathering them afresh

typedef long long Index;
constexpr int ROW = (D + 4) / 4 * 4;  // A centre's row of the table: -2 c, |c|^2, and zeros.
constexpr unsigned ALL_LANES = 0xffffffff;

// The widest stretch of a point that is always aligned, and so takes one load.
constexpr int PIECE = D % 4 == 0 ? 4 : D % 2 == 0 ? 2 : 1;
constexpr int PIECES = D / PIECE;
struct alignas(4 * PIECE) Piece {
    float value[PIECE];
};

__device__ float infinity() { return __int_as_float(0x7f800000); }
