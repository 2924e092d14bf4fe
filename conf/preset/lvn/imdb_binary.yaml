# @package rewiring
centrality: degree
num_central: 3
group_size: 8
mode: replace
