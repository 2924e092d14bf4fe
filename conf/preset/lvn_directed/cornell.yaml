# @package rewiring
centrality: degree
num_central: 30
group_size: 3
mode: add
