_target_: lvngsl.rewiring.comfy.ComFy
num_add: null # the budget of added edges per graph: 30 on graph tasks, 500 on node tasks
num_remove: 0 # the budget of deleted edges per graph
