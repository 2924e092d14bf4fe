# @package rewiring
num_edges: 175
