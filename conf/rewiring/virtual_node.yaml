_target_: lvngsl.rewiring.virtual_node.VirtualNode
count: 1 # per graph
