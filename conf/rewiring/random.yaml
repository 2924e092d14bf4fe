_target_: lvngsl.rewiring.random_edges.RandomEdges
num_edges: 10 # added to each graph
seed: ${seed} # of the draw
