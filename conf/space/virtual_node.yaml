# Ours.
rewiring.count: 1,2,3,4
