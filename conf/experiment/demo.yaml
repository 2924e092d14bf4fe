# @package _global_
# What `make run` trains: one task on which rewiring does not help, and one on which it does.
split:
  count: 20
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: bottleneck,ring_transfer
    rows:
      - model=gcn rewiring=none,fosr,virtual_node
      - model=mlp rewiring=none
