# @package _global_
defaults:
  - override /split: scaffold

dataset:
  _target_: lvngsl.data.OGB
  name: molhiv
