_target_: lvngsl.attacks.prbcd.PRBCD
ratio: 0.1 # the maximum number of flips, as a fraction of the edge count
block_size: 100000 # candidate pairs held at a time; at least four times the flips
steps: 125 # gradient steps; the block is redrawn during the first 80%
lr: 1000.0 # step size, before PyG scales it by flips per node
