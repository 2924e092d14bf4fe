# @package _global_
defaults:
  - override /protocol: standard
  - override /split: public

dataset:
  _target_: lvngsl.data.Peptides
  name: peptides_func
split:
  count: 4
