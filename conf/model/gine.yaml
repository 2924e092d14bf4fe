defaults:
  - /shared/backbone@_here_
  - _self_
_target_: lvngsl.models.GINE
