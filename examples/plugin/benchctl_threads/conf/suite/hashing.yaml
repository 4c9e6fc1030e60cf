name: hashing
description: Hashes blocks of bytes, on one thread and on a pool
_target_: benchctl_threads.hashing.Hashing
backends: [cpu, threads]
grid:
  algorithm: [sha256, blake2b]
  blocks: 16
