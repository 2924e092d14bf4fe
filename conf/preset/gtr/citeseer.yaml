# @package rewiring
num_edges: 100
