defaults:
  - /shared/backbone@_here_
  - _self_
_target_: lvngsl.models.laser_gcn.LaserGCN
depth: 4 # GCN layers, before the head
dropout: 0.0
input_layer: false
