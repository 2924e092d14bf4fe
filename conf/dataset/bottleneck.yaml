# Generated: two clusters joined by a path, labelled by whether their colours match.
_target_: lvngsl.data.Bottleneck
num_graphs: 200
cluster_size: 6
max_path_nodes: 3
data_seed: 0
