_target_: lvngsl.data.Files
nodes: null # a text, Parquet or Excel table: id, label, features
edges: null # a table of source, target and perhaps weight; an adjacency matrix; or a graph file
graphs: null # to classify graphs: graph, label. The nodes then have a graph column
path: null # instead of the tables: a .graphml, .gml, .gexf, .json, .npz, .mat or .xlsx file, or a TU or OGB directory
name: files # in reports
id_column: id # a name, or a position (from 0, or from -1 at the end) in a file without a header
label_column: label # a list names one-hot columns, or several targets
objective: classification # multilabel or regression
source_column: source
target_column: target
weight_column: weight # null ignores it
graph_column: graph
split_column: split # train, val or test; split_0, split_1, ... give several; null ignores them
features: null # a list of columns of numbers or vectors; null takes all that have no other use
categorical: [] # columns to encode one-hot
ignore: [] # columns to leave out of the features
unlabelled: null # labels that mean unlabelled, besides an empty one, N/A, NaN and the like; [] makes those classes
decimal: null # '.' or ','; null infers it from the numbers
encoding: utf-8
spellings: null # merge or distinct: whether Paris and paris are one class or category; null makes them an error
unknown_nodes: error # or drop: what to do with an edge whose node is not in the node table
