# @package _global_
# The networks whose embeddings Table V of the LVN paper probes: those of Table III's undirected row.
# `make lvn_table5` trains them, and then the probes.
defaults:
  - override /protocol: lvn_paper
keep_weights: true
hydra:
  mode: MULTIRUN
  sweeper:
    rows:
      - rewiring=lvn dataset=mutag rewiring.published=true
        rewiring.centrality=pagerank rewiring.num_central=5 rewiring.group_size=4 rewiring.mode=replace
      - rewiring=lvn dataset=enzymes rewiring.published=true
        rewiring.centrality=degree rewiring.num_central=3 rewiring.group_size=2 rewiring.mode=replace
      - rewiring=lvn dataset=proteins rewiring.published=true
        rewiring.centrality=pagerank rewiring.num_central=5 rewiring.group_size=2 rewiring.mode=replace
