name: kmeans
description: Lloyd's algorithm in float32, as two portable schedules and a fused kernel
_target_: benchctl_suites.kmeans.workload.KMeans
document: benchctl_suites.kmeans.document.KMeansDocument
backends: [torch, cupy, numpy, cpu]
default_backends: [torch, cupy, numpy, cpu]
isolation: round
sampling: 0.1  # A fit is long, and its time varies more between processes than within one.

grid:
  task: null  # The wide ones run only when named: k1024-d64, k1024-d128, k1024-d384, k4096-d768
  data: null  # a .npy file of your own, in place of a task
  n: null
  k: null
  # On request: scikit-learn, faiss, flash-kmeans, flashlib, flashlib-tf32x3, plain-torch
  variant: [current, portable-tuned, fused]

sizes:
  small:
    - {task: k100-d32, n: 20000}
    - {task: k550-d6, n: 8000}
    - {task: k3000-d2, n: 4000}
    - {task: [k1024-d64, k1024-d128], n: 20000}
    - {task: [k1024-d384, k4096-d768], n: 8000}
    - {data: "*"}
  full:
    - {task: k100-d32, n: 1500000}
    - {task: k550-d6, n: 525000}
    - {task: k3000-d2, n: 135000}
    - {task: &wide [k1024-d64, k1024-d128, k1024-d384, k4096-d768]}  # each with its own n
    - {data: "*"}

exclude:
  # A task's case has no data, so this matches just when no task is named.
  - {task: *wide, data: "${suite.grid.task}"}
  - {backend: cpu, variant: [current, portable-tuned]}
  - {backend: [torch, cupy, numpy], variant: [scikit-learn, faiss]}
  - {backend: [cupy, numpy, cpu], variant: [flash-kmeans, flashlib, flashlib-tf32x3, plain-torch]}
