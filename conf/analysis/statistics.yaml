_target_: lvngsl.analysis.statistics.Statistics
