_target_: lvngsl.analysis.drift.Drift
split: 0 # the split whose network is studied
