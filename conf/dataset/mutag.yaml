_target_: lvngsl.data.TU
name: MUTAG
node_attributes: false
