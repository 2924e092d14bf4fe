# @package rewiring
centrality: pagerank
num_wide: 3
factor: 1.25
