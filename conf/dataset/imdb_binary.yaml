_target_: lvngsl.data.TU
name: IMDB-BINARY
node_attributes: false
