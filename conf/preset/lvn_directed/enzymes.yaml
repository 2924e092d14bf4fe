# @package rewiring
centrality: tree
num_central: 15
group_size: 4
mode: add
