# @package rewiring
centrality: degree
num_central: 30
group_size: 8
mode: add
