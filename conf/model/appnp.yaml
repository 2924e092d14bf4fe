defaults:
  - /shared/backbone@_here_
  - _self_
_target_: lvngsl.models.APPNP
hops: 10
alpha: 0.1 # teleport probability
