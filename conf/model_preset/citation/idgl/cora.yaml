# @package _global_
model:
  input_dropout: 0.5
  graph_dropout: 0.5
  loop_dropout: 0.5
