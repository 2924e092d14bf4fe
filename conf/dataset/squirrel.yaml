_target_: lvngsl.data.NodeBenchmark
name: squirrel
scale_rows: true
