# Hydra's ray launcher, on a Ray cluster that is already running. See docs/guides/clusters.md.
defaults:
  - ray

ray:
  init:
    address: auto
    object_store_memory: null  # The launcher would set one, which a running cluster refuses.
  remote:
    num_cpus: 1
    num_gpus: 0
    max_retries: 10  # A job whose process or node is lost runs again, and goes on where it stopped.
    scheduling_strategy: SPREAD  # Jobs that share a node's device take turns.
