# @package rewiring
centrality: tree
num_central: 3
group_size: 2
mode: replace
