# @package rewiring
alpha: 0.05
eps: 1.0e-4
