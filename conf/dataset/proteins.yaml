_target_: lvngsl.data.TU
name: PROTEINS
node_attributes: false
