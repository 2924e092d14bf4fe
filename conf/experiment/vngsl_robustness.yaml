# @package _global_
# Figure 3 of the VN-GSL paper. On Cora the noise stops growing near a ratio of 0.26.
defaults:
  - override /dataset: cora
  - override /protocol: citation
  - override /split: public
split:
  count: 6
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      attack: local_add,local_flip,local_delete,community_add,community_flip,community_delete,global_add,global_flip,global_delete
      attack.ratio: 0.05,0.1,0.15,0.2,0.25,0.3,0.35,0.4,0.45,0.5,0.55,0.6,0.65,0.7,0.75,0.8
    rows:
      - model=gcn,sage,fastgcn
      - model=vngsl
      # its authors' settings for Cora under random noise
      - model=prognn model.sparsity=0.01 model.low_rank=1 model.task_weight=1.5 train.lr=1e-3 train.max_epochs=400
