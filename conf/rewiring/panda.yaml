_target_: lvngsl.rewiring.panda.PANDA
num_wide: 7 # k: central nodes per graph
factor: 2.0 # their width over the model's
centrality: degree # pagerank, betweenness, closeness or load
