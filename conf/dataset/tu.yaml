_target_: lvngsl.data.TU
name: ??? # as the TU collection spells it, such as NCI1
node_attributes: false # true adds the continuous attributes to the one-hot node labels
