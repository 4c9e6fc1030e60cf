name: cuda_graphs
description: A normalised softmax in four schedules, each replayed as a CUDA graph
_target_: benchctl_suites.cuda_graphs.workload.NormalisedSoftmax
document: benchctl_suites.cuda_graphs.document.CudaGraphsDocument
backends: [cupy, torch]
default_backends: [cupy]
isolation: round
timer: device
warmup: 0.15
sampling: 0.05  # a replay takes microseconds

grid:
  rows: null
  columns: 131072
  family: [local_recompute, retained, row_retained, cluster, eager, compiled, copy]
  launch: [graph, stream]
  W: null  # columns in a tile; by default, chosen for the family and the rows
  T: null  # threads in a block; likewise
  data: null  # uniform, or one of: constant, zeros, huge, offset

sizes:
  small:
    - {rows: 1}
  full:
    - {rows: [1, 16, 32, 64]}

exclude:
  - {backend: cupy, family: [eager, compiled, copy]}
  - {backend: torch, family: [local_recompute, retained, row_retained, cluster]}
