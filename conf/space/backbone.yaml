# Every method searches these settings, besides those in its own file. The values surround protocol=standard's.
# A model omits the settings that it does not use. The two train settings alone give 56 points, above the default budget.
graph:
  model.width: 32,64,128
  model.depth: 2,3,4,5,6
  model.dropout: 0.0,0.1,0.2,0.3,0.5
  model.residual: identity,linear
  model.norm: batch,layer
  model.pooling: mean,sum
  train.lr: 0.0003,0.0005,0.0007,0.001,0.002,0.003,0.005,0.01
  train.weight_decay: 0.0,1e-6,1e-5,5e-5,1e-4,5e-4,1e-3
node:
  model.width: 64,128,256
  model.depth: 2,3,4,5,6
  model.dropout: 0.2,0.3,0.5,0.7
  model.residual: identity,linear
  model.norm: none,batch,layer
  train.lr: 0.001,0.002,0.003,0.005,0.007,0.01,0.02,0.03
  train.weight_decay: 0.0,1e-5,5e-5,1e-4,5e-4,1e-3,5e-3
