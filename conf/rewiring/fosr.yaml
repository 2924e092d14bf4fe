_target_: lvngsl.rewiring.fosr.FoSR
num_edges: 10 # added to each graph
power_steps: 5 # of power iteration, before the first edge
seed: ${seed} # of the start vector
