_target_: lvngsl.rewiring.sdrf.SDRF
num_steps: 10 # each adds at most one edge
temperature: 1.0 # higher is greedier; inf always takes the best candidate
remove_edges: false # also delete the most curved edge in each step
removal_bound: 0.5 # delete it only if its curvature exceeds this
seed: ${seed}
