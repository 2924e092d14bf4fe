# @package rewiring
num_edges: 5
