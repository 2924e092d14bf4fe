defaults:
  - /shared/backbone@_here_
  - _self_
_target_: lvngsl.models.GEN
neighbours: 9 # k of the kNN graphs
round_epochs: 50 # between estimates of the graph; it must be below train.patience
threshold: 0.5 # on an edge's posterior
tolerance: 0.01 # EM stops when its two rates move by no more
keep_edges: true # the authors keep the given edges on homophilous graphs only
