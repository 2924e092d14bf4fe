_target_: lvngsl.rewiring.drop_edge.DropEdge
keep_fraction: 0.7 # the share of the arcs that each training step keeps
