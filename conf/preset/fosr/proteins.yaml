# @package rewiring
num_edges: 20
