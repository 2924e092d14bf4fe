_target_: lvngsl.models.SGC
depth: null # hops
input_layer: true
width: null # of the input layer
input_dropout: 0.0
degree_feature: null
standardize: null
shuffle_nodes: null
