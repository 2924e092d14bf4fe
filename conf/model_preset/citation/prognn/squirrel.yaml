# @package _global_
dataset:
  scale_rows: false
