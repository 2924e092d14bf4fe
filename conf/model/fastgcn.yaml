defaults:
  - /shared/backbone@_here_
  - _self_
_target_: lvngsl.models.FastGCN
samples: 400 # t: draws per layer
batch_size: 20 # training nodes per step
bias: false # true trains a bias in each layer, which can disable most hidden units
