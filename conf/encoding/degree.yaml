# Appends log(1 + degree) to the node features.
_target_: lvngsl.encodings.Degree
