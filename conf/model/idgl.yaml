defaults:
  - /shared/backbone@_here_
  - _self_
_target_: lvngsl.models.IDGL
given_share: 0.8 # lambda
refined_share: 0.1 # eta
smoothness: 0.2 # alpha
connectivity: 0.0 # beta
sparsity: 0.0 # gamma
threshold: 0.0 # epsilon
heads: 4
tolerance: 4.0e-5 # delta
iterations: 10 # refinements at most
anchors: null # a number makes time and memory linear in the nodes
graph_dropout: 0.0 # on the first graph's entries
loop_dropout: 0.0 # in place of dropout during the refinements
