# @package _global_
train:
  weight_decay: 7.4e-05
