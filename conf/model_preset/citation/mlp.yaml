# @package _global_
# Not published: GCN's settings.
model:
  width: 16
  input_dropout: 0.5
