# For search.space=vngsl_paper: the VN-GSL paper's ranges of depth and dropout. The step of dropout and the rates are ours.
model.depth: range(1,9)
model.dropout: 0.2,0.3,0.4,0.5,0.6,0.7,0.8
train.lr: 0.01,0.02,0.05
