_target_: lvngsl.data.TU
name: NCI1
node_attributes: false
