_target_: lvngsl.data.NodeBenchmark
name: chameleon
scale_rows: true
