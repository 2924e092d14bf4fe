_target_: lvngsl.analysis.drawing.Drawing
graph: 0 # its index in the dataset
max_nodes: 60
