# The grid in BORF's code.
rewiring.alpha: 0.05,0.1,0.15
rewiring.eps: 0.001,0.0001
