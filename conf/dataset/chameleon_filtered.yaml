_target_: lvngsl.data.NodeBenchmark
name: chameleon_filtered
scale_rows: true
