# @package _global_
defaults:
  - override /protocol: citation

split:
  _target_: lvngsl.data.PerClass
  count: 50
  train_per_class: 20
  num_val: 500
  num_test: 1000
