_target_: lvngsl.data.NodeBenchmark
name: cora
scale_rows: true
