# @package rewiring
num_steps: 40
remove_edges: false
