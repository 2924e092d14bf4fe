defaults:
  - /shared/backbone@_here_
  - _self_
_target_: lvngsl.models.GCN
normalization: symmetric # or mean
