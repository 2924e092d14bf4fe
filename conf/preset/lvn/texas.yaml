# @package rewiring
centrality: tree
num_central: 10
group_size: 8
mode: replace
tree_depth: 4
