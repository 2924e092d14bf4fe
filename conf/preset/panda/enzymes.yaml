# @package rewiring
centrality: pagerank
num_wide: 7
factor: 2.0
