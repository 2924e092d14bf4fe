# @package _global_
# Tables 4 and A4 of the VN-GSL paper: its components, on Cora after local deletion.
defaults:
  - override /dataset: cora
  - override /attack: local_delete
  - override /model: vngsl
  - override /protocol: citation
  - override /split: public
attack:
  ratio: 0.5
split:
  count: 6
hydra:
  mode: MULTIRUN
  sweeper:
    rows:
      - model.reweight=false model.discover=false model.prune=false
      - model.discover=false model.prune=false
      - model.discover_threshold=0.5,0.7,0.8,0.85,0.9,1 model.prune=false
      - model.discover_threshold=0.85 model.prune_threshold=0.01,0.015,0.02,0.025,0.03,0.05
