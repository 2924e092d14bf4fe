# @package _global_
# OpenGSL's settings. The epoch cap is ours.
model:
  width: 64
  input_dropout: 0.5
train:
  max_epochs: 1000
  patience: 100
