_target_: lvngsl.rewiring.gtr.GTR
num_edges: 10 # added to each graph
