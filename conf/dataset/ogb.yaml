# @package _global_
defaults:
  - override /split: scaffold

dataset:
  _target_: lvngsl.data.OGB
  name: ??? # a molecule dataset of the Open Graph Benchmark, such as ogbg-moltox21
