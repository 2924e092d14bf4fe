# @package _global_
dataset:
  scale_rows: false
model:
  smoothness: 1.0e-4
