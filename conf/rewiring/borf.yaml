_target_: lvngsl.rewiring.borf.BORF
num_batches: 1 # curvature is computed once per batch
num_add: 3 # least curved edges per batch; each gains at most one shortcut
num_remove: 2 # most curved edges deleted per batch
one_way: false # edit single arcs, as the published code does
