_target_: lvngsl.attacks.uniform.UniformNoise
operation: delete
ratio: 0.1 # fraction of the edge count to delete
