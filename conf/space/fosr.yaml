# Ours, around the published settings.
graph:
  rewiring.num_edges: 1,2,3,5,7,10,15,20,25,30,35,40
node:
  rewiring.num_edges: 10,25,50,75,100,125,150,175,200
