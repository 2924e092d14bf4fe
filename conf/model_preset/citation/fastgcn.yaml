# @package _global_
# The authors' script for the public split. It stops on a window of losses; here the best of all epochs counts.
model:
  width: 16
  dropout: 0.0
train:
  max_epochs: 100
