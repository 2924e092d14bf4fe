# @package _global_
# Table III of the LVN paper. Its rows come from four code bases, and each has the settings of its own.
# Those that stop once a counter exceeds 100 have a patience of 101.
defaults:
  - override /protocol: lvn_paper
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: mutag,enzymes,imdb_binary,proteins,reddit_binary,collab
    rows:
      # PANDA's code, whose DIGL ignores the settings that it is given
      - rewiring=none,last_layer_fa,sdrf,fosr,panda model.input_layer=false train.max_epochs=300 train.patience=101
      - rewiring=digl model.input_layer=false train.max_epochs=300 train.patience=101
        rewiring.alpha=0.1 rewiring.eps=0.05 rewiring.weighted=false
      # BORF's code. Its budgets for these datasets are not published, so the defaults stand.
      - rewiring=borf rewiring.one_way=true model.input_layer=false train.max_epochs=1000000 train.patience=101
      # LASER's code. Which of its configurations the table used is not published, so the defaults stand.
      - rewiring=laser model=laser_gcn train.batch_size=128 train.max_epochs=100
        train.plateau_on=val_loss train.plateau_factor=0.5 train.plateau_patience=20 train.min_lr=1e-5
      # LVN's code, which is lvngsl's default trainer
      - rewiring=lvn dataset=mutag rewiring.published=true
        rewiring.centrality=pagerank rewiring.num_central=5 rewiring.group_size=4 rewiring.mode=replace
      - rewiring=lvn dataset=enzymes rewiring.published=true
        rewiring.centrality=degree rewiring.num_central=3 rewiring.group_size=2 rewiring.mode=replace
      - rewiring=lvn dataset=imdb_binary rewiring.published=true
        rewiring.centrality=degree rewiring.num_central=3 rewiring.group_size=9 rewiring.mode=replace
      - rewiring=lvn dataset=proteins rewiring.published=true
        rewiring.centrality=pagerank rewiring.num_central=5 rewiring.group_size=2 rewiring.mode=replace
      - rewiring=lvn dataset=reddit_binary rewiring.published=true
        rewiring.centrality=pagerank rewiring.num_central=3 rewiring.group_size=5 rewiring.mode=replace
      - rewiring=lvn dataset=collab rewiring.published=true
        rewiring.centrality=degree rewiring.num_central=7 rewiring.group_size=4 rewiring.mode=replace
      - rewiring=lvn_directed dataset=mutag rewiring.published=true
        rewiring.centrality=pagerank rewiring.num_central=5 rewiring.group_size=2 rewiring.mode=add
      - rewiring=lvn_directed dataset=enzymes rewiring.published=true
        rewiring.centrality=degree rewiring.num_central=3 rewiring.group_size=8 rewiring.mode=replace
      - rewiring=lvn_directed dataset=imdb_binary rewiring.published=true
        rewiring.centrality=degree rewiring.num_central=15 rewiring.group_size=7 rewiring.mode=replace
      - rewiring=lvn_directed dataset=proteins rewiring.published=true
        rewiring.centrality=pagerank rewiring.num_central=5 rewiring.group_size=6 rewiring.mode=add
      - rewiring=lvn_directed dataset=reddit_binary rewiring.published=true
        rewiring.centrality=degree rewiring.num_central=15 rewiring.group_size=9 rewiring.mode=replace
      - rewiring=lvn_directed dataset=collab rewiring.published=true
        rewiring.centrality=degree rewiring.num_central=5 rewiring.group_size=8 rewiring.mode=replace
