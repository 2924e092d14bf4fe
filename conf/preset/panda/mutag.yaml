# @package rewiring
centrality: betweenness
num_wide: 10
factor: 1.75
