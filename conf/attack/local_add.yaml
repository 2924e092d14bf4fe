_target_: lvngsl.attacks.local.LocalNoise
operation: add
ratio: 0.1 # fraction of nodes visited, highest degree first; only hubs change
threshold: mean # or mode: the degree above which a node counts as a hub
