# @package rewiring
num_edges: 125
