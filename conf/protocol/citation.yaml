# @package _global_
# For citation graphs with few labels. It has two layers, a fixed learning rate, and each model's published settings.

protocol:
  data: {use_given: true, group_duplicates: true}

model:
  depth: 2
  input_layer: false
train:
  lr: 0.01
  weight_decay: 5.0e-4
  max_epochs: 200
  patience: 200
  min_gain: 0.0
  plateau_factor: 1.0
