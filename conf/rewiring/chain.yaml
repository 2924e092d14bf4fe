_target_: lvngsl.rewiring.chain.Chain
steps: [] # applied in order: [fosr,lvn], or with settings [{name:fosr,num_edges:5},lvn]
