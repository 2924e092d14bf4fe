_target_: lvngsl.analysis.tsne.TSNE
split: 0 # the split whose network is studied
items: test # or all
dimensions: 2 # or 3, as in the paper
perplexity: 30.0
max_points: 3000 # a random sample beyond this
