# Ours, around the published settings.
rewiring.centrality: degree,pagerank,betweenness,closeness
rewiring.factor: 1.25,1.5,1.75,2.0
graph:
  rewiring.num_wide: 1,3,5,7,10
node:
  rewiring.num_wide: 10,25,50
