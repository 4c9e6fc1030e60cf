name: kmeans
description: Lloyd's algorithm in float32, as two portable schedules and a fused kernel
_target_: benchctl_suites.kmeans.workload.KMeans
document: benchctl_suites.kmeans.document.KMeansDocument
backends: [torch, cupy, numpy, cpu]
default_backends: [torch, cupy, numpy, cpu]
isolation: round
sampling: 0.1  # A fit is long, and its time varies more between processes than within one.

grid:
  task: null
  data: null  # a .npy file of your own, in place of a task
  n: null
  k: null
  variant: [current, portable-tuned, fused]  # and, on request, scikit-learn and flash-kmeans

sizes:
  small:
    - {task: k100-d32, n: 20000}
    - {task: k550-d6, n: 8000}
    - {task: k3000-d2, n: 4000}
    - {data: "*"}
  full:
    - {task: k100-d32, n: 1500000}
    - {task: k550-d6, n: 525000}
    - {task: k3000-d2, n: 135000}
    - {data: "*"}

exclude:
  - {backend: cpu, variant: [current, portable-tuned]}
  - {backend: [torch, cupy, numpy], variant: scikit-learn}
  - {backend: [cupy, numpy, cpu], variant: flash-kmeans}
