# @package _global_
# Table IV of the LVN paper. Its rows come from three code bases, and each has the settings of its own.
# Those that stop once a counter exceeds 100 have a patience of 101.
defaults:
  - override /protocol: lvn_paper
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: texas,cornell,wisconsin,cora,citeseer,chameleon
    rows:
      # BORF's code, without its choice of the best test score in three. It seems never to have applied DIGL
      # to these datasets; we apply it, with settings of our own.
      - rewiring=none,digl,sdrf,fosr dataset.scale_rows=false model.input_layer=false
        train.max_epochs=1000000 train.patience=101 train.scored_epoch=last
      - rewiring=borf rewiring.one_way=true dataset.scale_rows=false model.input_layer=false
        train.max_epochs=1000000 train.patience=101 train.scored_epoch=last
      # PANDA's code
      - rewiring=panda dataset.scale_rows=false model.input_layer=false model.width=64 train.patience=101
      # LVN's code, which is lvngsl's default trainer
      - rewiring=lvn dataset=texas rewiring.published=true
        rewiring.centrality=pagerank rewiring.num_central=15 rewiring.group_size=8 rewiring.mode=add
      - rewiring=lvn dataset=cornell rewiring.published=true
        rewiring.centrality=degree rewiring.num_central=30 rewiring.group_size=8 rewiring.mode=replace
      - rewiring=lvn dataset=wisconsin rewiring.published=true
        rewiring.centrality=degree rewiring.num_central=15 rewiring.group_size=7 rewiring.mode=add
      - rewiring=lvn dataset=cora rewiring.published=true
        rewiring.centrality=pagerank rewiring.num_central=45 rewiring.group_size=3 rewiring.mode=replace
      - rewiring=lvn dataset=citeseer rewiring.published=true
        rewiring.centrality=degree rewiring.num_central=25 rewiring.group_size=8 rewiring.mode=replace
      - rewiring=lvn dataset=chameleon rewiring.published=true
        rewiring.centrality=label_propagation rewiring.num_central=30 rewiring.group_size=2 rewiring.mode=add
      - rewiring=lvn_directed dataset=texas rewiring.published=true
        rewiring.centrality=pagerank rewiring.num_central=10 rewiring.group_size=2 rewiring.mode=add
      - rewiring=lvn_directed dataset=cornell rewiring.published=true
        rewiring.centrality=degree rewiring.num_central=50 rewiring.group_size=6 rewiring.mode=add
      - rewiring=lvn_directed dataset=wisconsin rewiring.published=true
        rewiring.centrality=label_propagation rewiring.num_central=20 rewiring.group_size=5 rewiring.mode=add
      - rewiring=lvn_directed dataset=cora rewiring.published=true
        rewiring.centrality=pagerank rewiring.num_central=35 rewiring.group_size=5 rewiring.mode=replace
      - rewiring=lvn_directed dataset=citeseer rewiring.published=true
        rewiring.centrality=label_propagation rewiring.num_central=10 rewiring.group_size=2 rewiring.mode=add
      - rewiring=lvn_directed dataset=chameleon rewiring.published=true
        rewiring.centrality=pagerank rewiring.num_central=45 rewiring.group_size=4 rewiring.mode=replace
