# @package rewiring
num_batches: 3
num_add: 30
num_remove: 10
