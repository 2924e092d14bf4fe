# @package _global_
# The tuned GCN, GraphSAGE and GAT of Luo et al. (2024), "Classic GNNs are strong baselines".
# Peptides-func follows Tönshoff et al. (2023), "Where did the gap go?", and molhiv the GNN+ of Luo et al. (2025).
# docs/reproduction.md says where the splits and layers differ from theirs.
defaults:
  - override /protocol: lvn_paper # it adds nothing to a recipe
model:
  input_layer: false
  head: linear
train:
  schedule: constant
  patience: 1000000
  min_gain: 0.0
hydra:
  mode: MULTIRUN
  sweeper:
    rows:
      - dataset=cora dataset.scale_rows=false split=per_class split.count=5 train.lr=0.001 train.weight_decay=0.0005 train.max_epochs=500
        model=gcn model.depth=3 model.width=512 model.dropout=0.7
      - dataset=cora dataset.scale_rows=false split=per_class split.count=5 train.lr=0.001 train.weight_decay=0.0005 train.max_epochs=500
        model=sage model.depth=3 model.width=256 model.dropout=0.7
      - dataset=cora dataset.scale_rows=false split=per_class split.count=5 train.lr=0.001 train.weight_decay=0.0005 train.max_epochs=500
        model=gat model.depth=3 model.width=512 model.dropout=0.2 model.residual=linear
      - dataset=citeseer dataset.scale_rows=false split=per_class split.count=5 train.lr=0.001 train.weight_decay=0.01 train.max_epochs=500
        model=gcn model.depth=2 model.width=512 model.dropout=0.5
      - dataset=citeseer dataset.scale_rows=false split=per_class split.count=5 train.lr=0.001 train.weight_decay=0.01 train.max_epochs=500
        model=sage model.depth=3 model.width=512 model.dropout=0.2
      - dataset=citeseer dataset.scale_rows=false split=per_class split.count=5 train.lr=0.001 train.weight_decay=0.01 train.max_epochs=500
        model=gat model.depth=3 model.width=256 model.dropout=0.5 model.residual=linear
      - dataset=pubmed dataset.scale_rows=false split=per_class split.count=5 train.lr=0.005 train.weight_decay=0.0005 train.max_epochs=500
        model=gcn model.depth=2 model.width=256 model.dropout=0.7
      - dataset=pubmed dataset.scale_rows=false split=per_class split.count=5 train.lr=0.005 train.weight_decay=0.0005 train.max_epochs=500
        model=sage model.depth=4 model.width=512 model.dropout=0.7
      - dataset=pubmed dataset.scale_rows=false split=per_class split.count=5 train.lr=0.01 train.weight_decay=0.0005 train.max_epochs=500
        model=gat model.depth=2 model.width=512 model.dropout=0.5
      - dataset=photo split=random split.count=3 train.lr=0.001 train.weight_decay=0.00005 train.max_epochs=1000
        model=gcn model.depth=6 model.width=256 model.dropout=0.5 model.residual=linear model.norm=layer
      - dataset=photo split=random split.count=3 train.lr=0.001 train.weight_decay=0.00005 train.max_epochs=1000
        model=sage model.depth=6 model.width=64 model.dropout=0.2 model.residual=linear model.norm=layer
      - dataset=photo split=random split.count=3 train.lr=0.001 train.weight_decay=0.00005 train.max_epochs=1000
        model=gat model.depth=3 model.width=64 model.dropout=0.5 model.residual=linear model.norm=layer
      - dataset=chameleon_filtered dataset.scale_rows=false split=public split.count=10 train.lr=0.005 train.weight_decay=0.001 train.max_epochs=200
        model=gcn model.depth=5 model.width=512 model.dropout=0.2
      - dataset=chameleon_filtered dataset.scale_rows=false split=public split.count=10 train.lr=0.01 train.weight_decay=0.001 train.max_epochs=200
        model=sage model.depth=4 model.width=256 model.dropout=0.7 model.residual=linear model.norm=batch
      - dataset=chameleon_filtered dataset.scale_rows=false split=public split.count=10 train.lr=0.01 train.weight_decay=0.001 train.max_epochs=200
        model=gat model.depth=2 model.width=256 model.dropout=0.7 model.residual=linear model.norm=batch
      - dataset=squirrel_filtered dataset.scale_rows=false split=public split.count=10 train.lr=0.01 train.weight_decay=0.0005 train.max_epochs=500
        model=gcn model.depth=4 model.width=256 model.dropout=0.7 model.residual=linear model.norm=batch
      - dataset=squirrel_filtered dataset.scale_rows=false split=public split.count=10 train.lr=0.01 train.weight_decay=0.0005 train.max_epochs=500
        model=sage model.depth=3 model.width=256 model.dropout=0.7 model.residual=linear model.norm=batch
      - dataset=squirrel_filtered dataset.scale_rows=false split=public split.count=10 train.lr=0.005 train.weight_decay=0.0005 train.max_epochs=500
        model=gat model.depth=7 model.width=512 model.dropout=0.5 model.residual=linear model.norm=batch
      - dataset=minesweeper split=public split.count=3 train.lr=0.01 train.weight_decay=0 train.max_epochs=2000
        model=gcn model.depth=12 model.width=64 model.dropout=0.2 model.residual=linear model.norm=batch
      - dataset=minesweeper split=public split.count=3 train.lr=0.01 train.weight_decay=0 train.max_epochs=2000
        model=sage model.depth=15 model.width=64 model.dropout=0.2 model.residual=linear model.norm=batch
      - dataset=minesweeper split=public split.count=3 train.lr=0.01 train.weight_decay=0 train.max_epochs=2000
        model=gat model.depth=15 model.width=64 model.dropout=0.2 model.residual=linear model.norm=batch
      - dataset=peptides_func split=public split.count=4 encoding=rwse train.lr=0.001 train.weight_decay=0 train.max_epochs=250
        train.batch_size=200 train.optimizer=adamw train.schedule=cosine train.warmup_epochs=5 train.clip_norm=1
        model=gcn model.depth=6 model.width=235 model.dropout=0.1 model.input_layer=true model.residual=identity
        model.activation=gelu model.head=mlp model.head_depth=3
      - dataset=peptides_func split=public split.count=4 encoding=rwse train.lr=0.001 train.weight_decay=0 train.max_epochs=250
        train.batch_size=200 train.optimizer=adamw train.schedule=cosine train.warmup_epochs=5 train.clip_norm=1
        model=gine model.depth=8 model.width=160 model.dropout=0.1 model.input_layer=true model.residual=identity
        model.activation=gelu model.head=mlp model.head_depth=3
      - dataset=peptides_func split=public split.count=4 encoding=rwse train.lr=0.001 train.weight_decay=0 train.max_epochs=250
        train.batch_size=200 train.optimizer=adamw train.schedule=cosine train.warmup_epochs=5 train.clip_norm=1
        model=gatedgcn model.depth=10 model.width=95 model.dropout=0.1 model.input_layer=true model.residual=identity
        model.norm=batch model.head=mlp model.head_depth=3
      - dataset=molhiv split=scaffold split.count=5 encoding=rwse train.lr=0.0001 train.weight_decay=0.00001 train.max_epochs=100
        train.batch_size=32 train.optimizer=adamw train.schedule=cosine train.warmup_epochs=5 train.clip_norm=1
        model=gine model.depth=3 model.width=256 model.dropout=0 model.input_layer=true model.residual=identity
        model.head=mlp model.head_depth=3
      - dataset=molhiv split=scaffold split.count=5 encoding=rwse train.lr=0.0001 train.weight_decay=0.00001 train.max_epochs=100
        train.batch_size=32 train.optimizer=adamw train.schedule=cosine train.warmup_epochs=5 train.clip_norm=1
        model=gatedgcn model.depth=3 model.width=256 model.dropout=0 model.input_layer=true model.residual=identity
        model.norm=batch model.head=mlp model.head_depth=3
