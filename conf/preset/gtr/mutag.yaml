# @package rewiring
num_edges: 40
