# The paper's range.
model.rank: range(1,11)
# Ours: the paper searched these without naming the values.
model.discover_threshold: 0.85,0.95,0.98
model.prune_threshold: 0.005,0.01,0.02
