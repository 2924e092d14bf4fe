# @package rewiring
num_steps: 20
remove_edges: false
