# @package rewiring
num_batches: 3
num_add: 20
num_remove: 10
