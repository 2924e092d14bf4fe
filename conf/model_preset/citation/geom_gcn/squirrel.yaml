# @package _global_
model:
  width: 48
