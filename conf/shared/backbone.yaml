# The settings that every model has. null takes the protocol's value: see docs/reference.md.
width: null
depth: null # the number of message-passing layers
dropout: null # after every hidden layer
input_dropout: 0.0 # before the first layer
input_layer: true # an affine map of the features to the width, before the first layer
activation: relu # elu, gelu or none
residual: null # none, identity or linear
norm: null # none, batch or layer
feed_forward: false # a two-layer perceptron after each layer
pooling: mean # sum or max; on graph tasks
head: null # linear or mlp; with none, the last layer computes the logits
head_depth: 2 # the number of linear layers of head=mlp
degree_feature: null # append log(1 + degree) if all nodes have the same features
standardize: null # give continuous features a mean of 0 and a variance of 1, and edge weights a median of 1
shuffle_nodes: null # attacks and rewirings see the nodes in a seeded random order, which breaks their ties
