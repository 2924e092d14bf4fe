# @package rewiring
centrality: degree
num_central: 10
group_size: 8
mode: replace
