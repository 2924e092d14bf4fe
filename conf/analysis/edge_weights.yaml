_target_: lvngsl.analysis.edge_weights.EdgeWeights
split: 0 # the split whose network is studied
layer: 1
classes: [0, 1] # the two classes whose matrices are drawn
nodes_per_class: 20
