// The instructions of Ampere and later that screening needs, and that CUDA C++ has no words for.

// Two float16 values in a word, with `low` at the lower address.
__device__ unsigned as_halves(float low, float high) {
    unsigned pair;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}

__device__ float2 as_floats(unsigned pair) {
    float2 values;
    asm("{.reg .b16 low, high; mov.b32 {low, high}, %2; cvt.f32.f16 %0, low; cvt.f32.f16 %1, high;}"
        : "=f"(values.x), "=f"(values.y)
        : "r"(pair));
    return values;
}

// `value` with `tag` in its last four bits. Left to itself, the compiler spends two instructions on this.
__device__ float tagged(float value, unsigned tag) {
    unsigned bits;
    asm("lop3.b32 %0, %1, 0xfffffff0, %2, 0xea;" : "=r"(bits) : "r"(__float_as_uint(value)), "r"(tag));
    return __uint_as_float(bits);
}

__device__ unsigned shared_address(const void* pointer) { return (unsigned)__cvta_generic_to_shared(pointer); }

// Copies 16 bytes to shared memory in the background.
__device__ void start_copy(unsigned to, const void* from) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(from) : "memory");
}

__device__ void end_batch_of_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

template <int LATEST>
__device__ void await_batches_but() {
    asm volatile("cp.async.wait_group %0;" ::"n"(LATEST) : "memory");
}

// Four 8 by 8 matrices of float16. Lane 8 m + r names row r of matrix m, and lane 4 r + q receives
// values 2 q and 2 q + 1 of row r of each.
__device__ void load_matrices(unsigned (&to)[4], unsigned row) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(row)
                 : "memory");
}

// Adds the products of 16 points and 8 centres over 16 features. Lane 4 r + q holds the sums of points r
// and r + 8 with centres 2 q and 2 q + 1.
__device__ void multiply_add(float (&sums)[4], const unsigned (&points)[4], unsigned front, unsigned back) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(points[0]), "r"(points[1]), "r"(points[2]), "r"(points[3]), "r"(front), "r"(back));
}
