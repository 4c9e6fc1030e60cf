# Hydra's ray launcher, with a Ray of its own on this machine. See docs/guides/clusters.md.
defaults:
  - ray

ray:
  init:
    address: local
    include_dashboard: false
    _node_ip_address: 127.0.0.1
  remote:
    num_cpus: 1
    num_gpus: 0
    max_retries: 10  # A job whose process or node is lost runs again, and goes on where it stopped.
