# @package rewiring
alpha: 0.15
eps: 1.0e-4
