"""Lloyd's algorithm in float32: two portable schedules and fused kernels for CUDA and the CPU."""
