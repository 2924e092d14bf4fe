# @package _global_
# The authors' settings. Their patience of 20 restarts of the GCN is given here in epochs; the cap is ours.
model:
  width: 16
  input_dropout: 0.5
train:
  lr: 0.02
  max_epochs: 2000
  patience: 600
