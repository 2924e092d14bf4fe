# @package rewiring
num_edges: 10
