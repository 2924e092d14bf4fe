# @package _global_
# Kipf and Welling's settings.
model:
  width: 16
  input_dropout: 0.5
