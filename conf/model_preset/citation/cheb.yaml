# @package _global_
# The settings of PyG's benchmark.
model:
  width: 16
  input_dropout: 0.5
