# @package _global_
# The authors' defaults: 30 rounds of 200 epochs.
model:
  width: 16
  round_epochs: 200
train:
  max_epochs: 6000
  patience: 6000
