_target_: lvngsl.rewiring.cayley.EGP
