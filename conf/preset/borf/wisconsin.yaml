# @package rewiring
num_batches: 2
num_add: 30
num_remove: 20
