# The run keys and their defaults are declared in benchctl/spec/keys.py, and are added to this.
defaults:
  - _self_
  - suite: null
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none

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
