# Ours, around the published settings.
rewiring.remove_edges: false,true
graph:
  rewiring.num_steps: 5,10,15,20,30,40
node:
  rewiring.num_steps: 12,25,50,75,100,125,150,175
