# @package rewiring
centrality: tree
num_central: 3
group_size: 3
mode: replace
tree_depth: 4
