_target_: lvngsl.data.TU
name: ENZYMES
node_attributes: false
