# @package rewiring
num_steps: 12
remove_edges: true
