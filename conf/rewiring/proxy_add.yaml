_target_: lvngsl.rewiring.proxy.ProxyAdd
num_edges: 10 # added to the largest component of each graph
