_target_: lvngsl.attacks.uniform.UniformNoise
operation: flip
ratio: 0.1 # fraction of the edge count to delete, adding as many new ones
