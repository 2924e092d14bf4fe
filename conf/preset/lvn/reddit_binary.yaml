# @package rewiring
centrality: degree
num_central: 15
group_size: 4
mode: replace
