# @package _global_
# The authors' settings, published for splits with more labels.
model:
  input_dropout: 0.5
train:
  lr: 0.05
  weight_decay: 5.0e-6
  max_epochs: 5000
  patience: 100
  plateau_factor: 0.8
  plateau_patience: 50
