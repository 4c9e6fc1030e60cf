name: finance
description: Volatility kernels over S series of n returns, in Numba, WGSL and NumPy
_target_: benchctl_suites.finance.workload.Finance
document: benchctl_suites.finance.document.FinanceDocument
backends: [cpu, metal, vulkan, numpy]
default_backends: [cpu, metal, vulkan, numpy]
isolation: round
warmup: 0.02  # A GPU gets more, in set-up.
sampling: 0.04

grid:
  kernel: null
  S: null
  n: null
  threads: [1, all, 0]  # 0 is a GPU's
  window: 22
  k: 4

sizes:
  small:
    - kernel: [rolling_sumsq, realized_fused, regression_stats, garch_nll_P1, garch_nll_P64]
      S: [1, 100]
      n: [390, 3900]
  full:
    - {kernel: [rolling_sumsq, realized_fused, regression_stats], S: [1, 10, 100], n: [390, 3900, 39000, 390000]}
    - {kernel: [rolling_sumsq, realized_fused, regression_stats], S: 1000, n: [390, 3900, 39000]}
    - {kernel: [rolling_sumsq, realized_fused, regression_stats], S: 10000, n: [390, 3900]}
    - {kernel: garch_nll_P1, S: [1, 10, 100, 1000, 10000], n: [390, 3900]}
    - {kernel: garch_nll_P64, S: [1, 10, 100, 1000], n: [390, 3900]}

exclude:
  - {backend: cpu, threads: 0}
  - {backend: numpy, threads: [all, 0]}
  - {backend: [metal, vulkan], threads: [1, all]}
