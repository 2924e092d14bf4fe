# @package _global_
model:
  output_heads: 8
train:
  lr: 0.01
  weight_decay: 0.001
