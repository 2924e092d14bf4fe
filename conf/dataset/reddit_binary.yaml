_target_: lvngsl.data.TU
name: REDDIT-BINARY
node_attributes: false
