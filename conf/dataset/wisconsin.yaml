_target_: lvngsl.data.NodeBenchmark
name: wisconsin
scale_rows: true
