defaults:
  - gat
  - _self_
_target_: lvngsl.models.GATv2
