name: reductions
description: A Triton reduction over a video tensor's channels, with its best config per shape
_target_: benchctl_suites.reductions.workload.Pixel
document: benchctl_suites.reductions.document.ReductionsDocument
backends: [torch]
isolation: round
timer: device
cache: flushed
# A call takes microseconds, and the trials of a round keep the GPU busy for one another.
warmup: 0.01
sampling: 0.02

grid:
  B: 1
  C: null
  T: null
  H: null
  W: null
  layout: null  # contiguous, channels-last, or view: the first T of T + 1 frames
  dtype: bfloat16  # or float16
  config: [0, 1, 2, 3, 4, copy]  # on request: eager, compile

sizes:
  small:
    - {C: 32, T: 3, H: 4, W: 4, layout: [contiguous, channels-last, view]}
  full:
    - {C: 1024, H: 32, W: 32, T: [1, 2, 3, 4, 5, 6], layout: contiguous}
    - {C: 512, H: 64, W: 64, T: [3, 4, 6], layout: contiguous}
    - {C: 512, H: 64, W: 64, T: [2, 3, 4, 5], layout: channels-last}
    - {C: 256, H: 128, W: 128, T: [2, 4, 6], layout: contiguous}
    - {C: 256, H: 128, W: 128, T: [2, 3, 4, 5, 6], layout: channels-last}
    - {C: 256, H: 128, W: 128, T: 3, layout: view}
    - {C: 128, H: 256, W: 256, T: [2, 4, 6], layout: contiguous}
    - {C: 128, H: 256, W: 256, T: [1, 2, 3, 4, 5, 6], layout: channels-last}
    - {C: 128, H: 256, W: 256, T: 3, layout: view}

# For any other C, a config that is no candidate is skipped, with the reason.
exclude:
  - {config: 1, C: [512, 1024]}
  - {config: 2, C: 1024}
