# @package _global_
model:
  depth: 3
  rank: 4
  dropout: 0.5
  discover_threshold: 0.95
  prune_threshold: 0.005
train:
  optimizer: adam
  lr: 0.02
  max_epochs: 2500
  patience: 1500
