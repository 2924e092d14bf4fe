# @package rewiring
num_steps: 25
remove_edges: true
