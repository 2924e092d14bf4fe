# The paper names the centralities and the modes. The ranges are ours, and cover its best published settings.
rewiring.centrality: degree,pagerank,label_propagation
rewiring.group_size: range(2,10)
rewiring.mode: add,replace
graph:
  rewiring.num_central: 1,2,3,5,7,10,12,15
node:
  rewiring.num_central: range(10,55,5)
