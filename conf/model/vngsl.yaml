defaults:
  - /shared/backbone@_here_
  - _self_
_target_: lvngsl.models.VNGSL
rank: 7 # p: virtual nodes
temperature: 1.0 # tau
discover: true
discover_threshold: 0.98 # lambda1
reweight: true
prune: true
prune_threshold: 0.01 # lambda2
bias: true # not in the paper's equation
