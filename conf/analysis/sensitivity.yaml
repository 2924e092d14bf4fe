_target_: lvngsl.analysis.sensitivity.Sensitivity
max_splits: 5 # the first splits, which are trained if their weights are not stored
max_nodes: 100 # nodes whose outputs are differentiated, drawn from each split's test set
max_hops: 10 # the greatest distance in the figure; the range covers all distances
