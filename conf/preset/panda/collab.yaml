# @package rewiring
centrality: degree
num_wide: 3
factor: 2.0
