# @package _global_
# Twelve methods under protocol=standard, each tuned with the same number of trials on the same splits.
defaults:
  - override /search: grid
search:
  budget: 4
split:
  count: 10
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: mutag,texas,wisconsin,chameleon_filtered,cora,imdb_binary,proteins,enzymes
    rows:
      - model=gcn rewiring=none,lvn,lvn_directed,fosr,sdrf,borf,digl,panda,cgp
      # the controls
      - model=gcn rewiring=virtual_node,random
      - model=mlp rewiring=none
