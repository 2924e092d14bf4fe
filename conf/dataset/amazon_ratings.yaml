# @package _global_
defaults:
  - override /protocol: standard
  - override /split: public

dataset:
  _target_: lvngsl.data.NodeBenchmark
  name: amazon_ratings
  scale_rows: false
split:
  count: 10
