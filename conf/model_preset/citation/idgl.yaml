# @package _global_
# The authors' settings; the model's defaults are those for Cora. The epoch cap is ours.
model:
  width: 16
train:
  max_epochs: 1000
  patience: 100
