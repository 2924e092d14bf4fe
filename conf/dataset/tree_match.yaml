# Generated: the root of a binary tree must output the value of the leaf that has its key.
_target_: lvngsl.data.TreeMatch
depth: 3 # hops from a leaf to the root; set model.depth to at least this
data_seed: 0 # of the permutations
