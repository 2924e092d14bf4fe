# @package _global_
train:
  weight_decay: 2.35e-05
