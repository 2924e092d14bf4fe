_target_: lvngsl.data.RandomSplit
count: 50
train: null # 0.8 of the graphs, or 0.6 of the nodes
val: null # 0.1 of the graphs, or 0.2 of the nodes; the rest are the test set
