# @package _global_
# The paper's settings for Cora. It omits the width, input dropout and weight decay: those are ours.
model:
  width: 64
  dropout: 0.55
  input_dropout: ${.dropout}
train:
  max_epochs: 3000
  patience: 1500
