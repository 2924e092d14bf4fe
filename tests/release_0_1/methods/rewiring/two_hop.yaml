_target_: lvngsl.plugins.PyGTransform
transform: torch_geometric.transforms.TwoHop
