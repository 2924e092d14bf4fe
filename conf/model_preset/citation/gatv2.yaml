# @package _global_
# Not published: GAT's settings. The epoch cap is ours.
model:
  width: 64
  heads: 8
  activation: elu
  dropout: 0.6
  input_dropout: 0.6
  attention_dropout: 0.6
train:
  lr: 0.005
  max_epochs: 1000
  patience: 100
