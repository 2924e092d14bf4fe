# @package rewiring
num_steps: 5
remove_edges: false
