# @package _global_
# Other readings of the two papers, for the cells whose gap to the paper has no known cause. In each group, the first
# value of every list is the reading that lvn_table3 or vngsl_table2 uses.
hydra:
  mode: MULTIRUN
  sweeper:
    rows:
      # BORF: the other budgets whose outputs its repository stores, and edits in both directions
      - dataset=mutag rewiring=borf rewiring.one_way=true,false
        protocol=lvn_paper model.input_layer=false train.max_epochs=1000000 train.patience=101
      - dataset=mutag rewiring=borf rewiring.one_way=true,false rewiring.num_batches=5 rewiring.num_add=5 rewiring.num_remove=3
        protocol=lvn_paper model.input_layer=false train.max_epochs=1000000 train.patience=101
      # DIGL: edge weights, and the settings that the script passes but the code ignores
      - dataset=mutag rewiring=digl rewiring.alpha=0.1 rewiring.eps=0.05 rewiring.weighted=false,true
        protocol=lvn_paper model.input_layer=false train.max_epochs=300 train.patience=101
      - dataset=mutag rewiring=digl rewiring.weighted=false,true
        protocol=lvn_paper model.input_layer=false train.max_epochs=300 train.patience=101
      # PANDA: the trainer of LVN's code, which has an input layer
      - dataset=imdb_binary rewiring=panda protocol=lvn_paper model.input_layer=false train.max_epochs=300 train.patience=101
      - dataset=imdb_binary rewiring=panda protocol=lvn_paper
      # LASER: the density that explains MUTAG and ENZYMES
      - dataset=imdb_binary rewiring=laser rewiring.density=0.1,1.0 model=laser_gcn protocol=lvn_paper
        train.batch_size=128 train.max_epochs=100
        train.plateau_on=val_loss train.plateau_factor=0.5 train.plateau_patience=20 train.min_lr=1e-5
      # GCN on REDDIT-BINARY: the trainer of LVN's code again
      - dataset=reddit_binary split.count=10 protocol=lvn_paper model.input_layer=false train.max_epochs=300 train.patience=101
      - dataset=reddit_binary split.count=10 protocol=lvn_paper
      # VN-GSL: what the paper leaves open, one change at a time
      - dataset=cora,citeseer split=public split.count=3 model=vngsl
      - dataset=cora split=public split.count=3 model=vngsl model.bias=false
      - dataset=cora split=public split.count=3 model=vngsl model.width=16,128
      - dataset=cora split=public split.count=3 model=vngsl model.input_dropout=0
      - dataset=cora split=public split.count=3 model=vngsl train.weight_decay=0
      - dataset=cora split=public split.count=3 model=vngsl dataset.scale_rows=false
      - dataset=citeseer split=public split.count=3 model=vngsl model.depth=2
