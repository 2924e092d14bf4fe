# @package _global_
defaults:
  - override /protocol: standard
  - override /split: public

dataset:
  _target_: lvngsl.data.NodeBenchmark
  name: roman_empire
  scale_rows: false
split:
  count: 10
