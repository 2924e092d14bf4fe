# @package rewiring
centrality: tree
num_central: 1
group_size: 3
mode: replace
