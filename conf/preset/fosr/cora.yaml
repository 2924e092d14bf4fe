# @package rewiring
num_edges: 150
