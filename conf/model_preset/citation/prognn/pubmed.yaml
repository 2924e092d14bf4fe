# @package _global_
dataset:
  scale_rows: false
model:
  sparsity: 0.3
  low_rank: 2.5
  gcn_steps: 30
train:
  lr: 0.01
  max_epochs: 100
