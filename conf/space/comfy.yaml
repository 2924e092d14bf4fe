# Ours. The node values lie in the ranges of the published scripts.
graph:
  rewiring.num_add: 10,30,60,100
  rewiring.num_remove: 0,10,30
node:
  rewiring.num_add: 50,100,500,1000
  rewiring.num_remove: 0,100,500,1000,2000
