# @package _global_
# Table 2 of the VN-GSL paper, and two controls. The paper does not say how many runs it averages.
split:
  count: 10
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: sgc,gcn,gat,appnp,sage,cheb,gatv2,geom_gcn,vngsl,idgl,gen,prognn,lds
    rows:
      - dataset=cora,citeseer,pubmed split=public
      - dataset=chameleon,squirrel split=per_class
      # the optimiser that the paper lists for Chameleon
      - dataset=chameleon split=per_class model=vngsl train.optimizer=sgd
      # VN-GSL's noisy softmax and pruning, with nothing learned about the graph
      - dataset=cora,citeseer,pubmed split=public model=vngsl model.discover=false model.reweight=false
      - dataset=chameleon,squirrel split=per_class model=vngsl model.discover=false model.reweight=false
      # plain mean aggregation, with VN-GSL's settings for Cora
      - dataset=cora,citeseer,pubmed split=public model=gcn model.normalization=mean model.width=64
        model.dropout=0.55 model.input_dropout=0.55 train.max_epochs=3000 train.patience=1500
      - dataset=chameleon,squirrel split=per_class model=gcn model.normalization=mean model.width=64
        model.dropout=0.55 model.input_dropout=0.55 train.max_epochs=3000 train.patience=1500
