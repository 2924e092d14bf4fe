# @package rewiring
centrality: degree
num_wide: 7
factor: 1.25
