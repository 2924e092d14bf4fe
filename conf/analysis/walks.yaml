_target_: lvngsl.analysis.walks.Walks
num_central: [1, 2, 3, 5, 7, 10, 12, 15] # values of n_s; the largest decides which nodes are compared
max_length: 10
