# Ours.
rewiring.num_snapshots: 2,3,4,5
rewiring.density: 0.1,0.25,0.5,1.0
