"""Lloyd's algorithm in float32: two portable schedules and a fused CUDA kernel."""
