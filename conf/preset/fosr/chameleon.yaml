# @package rewiring
num_edges: 50
