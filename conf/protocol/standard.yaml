# @package _global_
# One backbone and trainer for graph tasks and one for node tasks. They apply to the settings that are null.
protocol:
  data: {use_given: true, group_duplicates: true, mask_missing_labels: true}
  graph:
    model:
      width: 64
      depth: 4
      dropout: 0.1
      residual: linear
      norm: batch
      head: linear
      degree_feature: true
      standardize: true
      shuffle_nodes: true
    train:
      lr: 1.0e-3
      schedule: constant
      max_epochs: 300
      patience: 50
      min_gain: 0.0
      tie_break: val_loss
  node:
    model:
      width: 128
      depth: 3
      dropout: 0.5
      residual: identity
      norm: none
      head: linear
      degree_feature: true
      standardize: true
      shuffle_nodes: true
    train:
      lr: 5.0e-3
      weight_decay: 1.0e-3
      schedule: constant
      max_epochs: 1000
      patience: 100
      min_gain: 0.0
      tie_break: val_loss
