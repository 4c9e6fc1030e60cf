# Hydra's submitit_slurm, set up for measuring. docs/guides/clusters.md shows how to add a partition or a GPU.
defaults:
  - submitit_slurm

name: benchctl
timeout_min: 60
# A job that reaches its time limit queues again, and goes on where it stopped.
max_num_timeout: 10
signal_delay_s: 30
stderr_to_stdout: true
additional_parameters:
  requeue: true
