_target_: lvngsl.data.NodeBenchmark
name: citeseer
scale_rows: true
mask_missing_labels: null # true leaves unlabelled the 15 nodes that PyG gives class 0; null takes the protocol's value
