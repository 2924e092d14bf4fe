# @package rewiring
num_steps: 50
remove_edges: true
