# @package _global_
model:
  depth: 2
  rank: 3
  dropout: 0.5
  discover_threshold: 0.98
  prune_threshold: 0.005
train:
  optimizer: adam
  lr: 0.05
  max_epochs: 3000
  patience: 1000
