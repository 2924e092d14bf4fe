_target_: lvngsl.data.NodeBenchmark
name: texas
scale_rows: true
