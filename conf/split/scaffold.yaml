_target_: lvngsl.data.ScaffoldSplit
count: 10 # repetitions of the one split, each with new seeds
