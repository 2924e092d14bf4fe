# @package rewiring
centrality: pagerank
num_central: 10
group_size: 2
mode: add
