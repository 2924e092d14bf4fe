defaults:
  - /shared/backbone@_here_
  - _self_
_target_: lvngsl.models.LDS
unroll: 5 # T: GCN steps per epoch, through which the hypergradient flows
graph_lr: 1.0
graph_lr_decay: 1.0e-3 # graph_lr is divided by 1 + this x epochs
inner_steps: 400 # the GCN is reinitialised after this many steps ...
inner_patience: 20 # ... or after this many without a fall in its loss
samples: 16 # graphs that a prediction averages
