# @package rewiring
centrality: tree
num_central: 30
group_size: 4
mode: add
tree_depth: 4
