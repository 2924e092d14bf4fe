# @package _global_
# OpenGSL's settings; the weight decay is Cora's.
train:
  lr: 0.2
  max_epochs: 100
  weight_decay: 1.3e-05
