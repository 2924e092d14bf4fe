_target_: lvngsl.attacks.uniform.UniformNoise
operation: add
ratio: 0.1 # fraction of the edge count to add
