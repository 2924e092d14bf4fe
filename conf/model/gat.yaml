defaults:
  - /shared/backbone@_here_
  - _self_
_target_: lvngsl.models.GAT
heads: 1 # concatenated; it must divide the width
output_heads: 1 # averaged in the last layer, under head=none
attention_dropout: 0.0
