# @package _global_
# OpenGSL's width.
model:
  width: 64
