# @package rewiring
num_batches: 2
num_add: 20
num_remove: 30
