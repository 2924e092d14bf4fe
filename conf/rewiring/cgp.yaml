_target_: lvngsl.rewiring.cayley.CGP
