# docs/configuration.md explains each key.
defaults:
  - _self_
  - suite: null
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none

backend: null  # the suite's
device: null  # the best there is
size: null  # full on CUDA, else small
repeats: 5
seed: null  # drawn anew
isolation: ${oc.select:suite.isolation,trial}
timer: ${oc.select:suite.timer,wall}
cache: ${oc.select:suite.cache,warm}
warmup: ${oc.select:suite.warmup,0.2}
sampling: ${oc.select:suite.sampling,0.2}
timeout: 600
fail_fast: false
out: null  # the next unused of results/a, results/b, ...
resume: false

# The result folder is all that a run leaves behind.
hydra:
  output_subdir: null
  job:
    chdir: false
  run:
    dir: .
  sweep:
    dir: ${out}
    subdir: ${hydra.job.num}
