# @package rewiring
num_steps: 100
remove_edges: true
