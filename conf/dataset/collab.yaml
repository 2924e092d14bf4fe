_target_: lvngsl.data.TU
name: COLLAB
node_attributes: false
