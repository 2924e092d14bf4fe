_target_: lvngsl.rewiring.proxy.ProxyDelete
num_edges: 10 # deleted from the largest component of each graph
