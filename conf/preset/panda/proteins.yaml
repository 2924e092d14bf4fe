# @package rewiring
centrality: closeness
num_wide: 7
factor: 2.0
