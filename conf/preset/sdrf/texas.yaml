# @package rewiring
num_steps: 87
remove_edges: true
