_target_: lvngsl.data.NodeBenchmark
name: squirrel_filtered
scale_rows: true
