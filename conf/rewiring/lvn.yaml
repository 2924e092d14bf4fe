_target_: lvngsl.rewiring.lvn.LVN
num_central: 5 # n_s: central nodes per graph
group_size: 4 # n_c: copies of each
centrality: degree # pagerank, label_propagation or tree
directed: false
mode: replace # or add: what the shared embeddings do to a copy's features
published: false # true links adjacent central nodes as the code behind the paper's tables does
tree_depth: null # for the tree centrality: 5 on graph tasks, 4 on node tasks
seed: ${seed} # for label propagation
