_target_: lvngsl.data.NodeBenchmark
name: cornell
scale_rows: true
