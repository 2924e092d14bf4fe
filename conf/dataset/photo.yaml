_target_: lvngsl.data.NodeBenchmark
name: photo
scale_rows: true
