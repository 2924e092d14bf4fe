defaults:
  - /shared/backbone@_here_
  - _self_
_target_: lvngsl.models.ProGNN
sparsity: 5.0e-4 # alpha
low_rank: 1.5 # beta; 0 skips the eigendecomposition, which is most of the time
task_weight: 1.0 # gamma
smoothness: 1.0e-3 # lambda
graph_lr: 0.01
graph_momentum: 0.9
gcn_steps: 2 # per epoch
