# @package _global_
model:
  depth: 2
  rank: 4
  dropout: 0.6
  discover_threshold: 0.95
  prune_threshold: 0.01
train:
  optimizer: adam # the paper lists SGD, under which the loss stays at that of chance
  lr: 0.01
  max_epochs: 2000
  patience: 2000
