_target_: lvngsl.rewiring.base.NoRewiring
