# @package rewiring
num_steps: 175
remove_edges: false
