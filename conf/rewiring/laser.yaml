_target_: lvngsl.rewiring.laser.LASER
num_snapshots: 2 # L: the graph, then one per distance from 2
density: 0.1 # rho: the share of each orbit that a node picks
seed: ${seed}
