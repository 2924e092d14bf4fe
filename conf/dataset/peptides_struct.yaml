# @package _global_
defaults:
  - override /protocol: standard
  - override /split: public

dataset:
  _target_: lvngsl.data.Peptides
  name: peptides_struct
split:
  count: 4
