# @package rewiring
centrality: betweenness
num_wide: 50
factor: 1.5
