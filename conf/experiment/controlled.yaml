# @package _global_
# The methods of the LVN paper as they are defined, on one backbone with one trainer, beside four controls.
defaults:
  - override /protocol: lvn_paper
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: mutag,enzymes,imdb_binary,proteins,texas,cornell,wisconsin,cora,citeseer,chameleon,reddit_binary,collab
    rows:
      - model=gcn rewiring=none,lvn,lvn_directed,fosr,sdrf,borf,digl,panda
      - model=gcn rewiring=last_layer_fa,laser dataset=mutag,enzymes,imdb_binary,proteins,reddit_binary,collab
      # the controls
      - model=gcn rewiring=random,virtual_node,degree_features
      - model=mlp rewiring=none
