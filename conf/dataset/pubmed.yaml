_target_: lvngsl.data.NodeBenchmark
name: pubmed
scale_rows: true
