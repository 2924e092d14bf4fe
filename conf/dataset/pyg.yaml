_target_: lvngsl.data.PyGDataset
loader: ??? # a class of torch_geometric.datasets, such as Amazon, or MODULE.CLASS
task: node # or graph
options: null # its keywords, such as {name:Photo}; root defaults to DATA_DIR/pyg/LOADER
name: null # in reports
unlabelled: null # values of y that mean no label; null takes negative ones and those beyond the class's num_classes
objective: classification # multilabel or regression
