_target_: lvngsl.analysis.similarity.Similarity
split: 0 # the split whose network is studied
