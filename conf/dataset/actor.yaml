_target_: lvngsl.data.NodeBenchmark
name: actor
scale_rows: true
