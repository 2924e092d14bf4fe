_target_: lvngsl.analysis.smoothing.Smoothing
max_splits: 5 # the first splits, which are trained if their weights are not stored
