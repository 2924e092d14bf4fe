# @package _global_
model:
  terms: 3
