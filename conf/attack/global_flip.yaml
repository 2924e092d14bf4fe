_target_: lvngsl.attacks.grouped.GlobalNoise
operation: flip
ratio: 0.1 # each group of edges changes by the fraction that local_delete removes at this ratio
threshold: mean # or mode: the degree above which a node counts as a hub
