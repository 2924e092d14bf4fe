# @package _global_
# The authors' settings for Cora, which OpenGSL reuses on the public split.
model:
  width: 16
train:
  lr: 5.0e-4
  max_epochs: 1000
  patience: 1000
