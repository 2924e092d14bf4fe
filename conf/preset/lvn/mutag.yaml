# @package rewiring
centrality: pagerank
num_central: 5
group_size: 4
mode: replace
