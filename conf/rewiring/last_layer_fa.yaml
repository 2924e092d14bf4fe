_target_: lvngsl.rewiring.last_layer_fa.LastLayerFA
