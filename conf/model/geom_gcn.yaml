defaults:
  - /shared/backbone@_here_
  - _self_
_target_: lvngsl.models.GeomGCN
width: null # of each of the nine relations: 16
