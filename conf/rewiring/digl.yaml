_target_: lvngsl.rewiring.digl.DIGL
alpha: 0.1 # teleport probability; lower diffuses farther
eps: 0.001 # diffusion below this is dropped; lower keeps more arcs
weighted: true # false gives every arc the weight 1
