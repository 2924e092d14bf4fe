# @package _global_
defaults:
  - override /protocol: citation

split:
  _target_: lvngsl.data.PublicSplit
  count: 50 # the dataset's own splits in turn, repeated with new seeds
