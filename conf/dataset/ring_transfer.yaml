# Generated: one node of a ring must output the class of the node opposite to it.
_target_: lvngsl.data.RingTransfer
num_graphs: 200
distance: 6 # hops from the source to the target
data_seed: 0
