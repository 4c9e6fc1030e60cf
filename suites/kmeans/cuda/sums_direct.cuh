// Each cluster's sum and count, added straight to device memory. For sums that do not fit in shared
// memory, and for blocks that meet most clusters only once.

struct Sums {
    int labels[TILE];

    __device__ void clear() {}

    __device__ void add(Tile tile, int, const int (&label)[POINTS], double* sums) {
        __syncthreads();
#pragma unroll
        for (int p = 0; p < POINTS; ++p) labels[p * THREADS + threadIdx.x] = label[p];
        __syncthreads();
        // Neighbouring threads take neighbouring features, so that their additions travel together.
        for (Index element = threadIdx.x; element < (Index)tile.count * SUMS_ROW; element += THREADS) {
            const int i = element / SUMS_ROW, f = element % SUMS_ROW;
            atomicAdd(&sums[(Index)labels[i] * SUMS_ROW + f], f < D ? ((const float*)tile.point(i))[f] : 1.0);
        }
    }

    __device__ void hand_over(double*) const {}
};
