# Appends the return probabilities of a random walk to the node features.
_target_: lvngsl.encodings.RWSE
steps: 20 # one column for each walk length from 1 to this
