graph: # the grid in BORF's code
  rewiring.num_batches: range(1,6)
  rewiring.num_add: range(1,6)
  rewiring.num_remove: range(0,4)
node: # ours, around the published settings
  rewiring.num_batches: 1,2,3
  rewiring.num_add: 10,20,30
  rewiring.num_remove: 10,20,30
