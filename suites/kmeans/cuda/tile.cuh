// What the parts of assign.cu share. layout.py sets these macros:
//   THREADS       threads in a block of `assign`
//   POINTS        points per thread
//   STAGED        centres in shared memory at a time, a multiple of GROUP
//   GROUP         centres that are scored together
//   CHAINS        lists into which a block sorts its points, a multiple of K; 0 if that would not pay
//   SHARED_BYTES  shared memory that `assign` is launched with

constexpr int TILE = THREADS * POINTS;

// Some of the points. Threads past its end repeat the last point, and so keep every barrier.
struct Tile {
    const Piece* __restrict__ pieces;
    int count;

    __device__ const Piece* point(int i) const { return pieces + (Index)min(i, count - 1) * PIECES; }
};
