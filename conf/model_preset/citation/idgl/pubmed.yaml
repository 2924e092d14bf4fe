# @package _global_
model:
  given_share: 0.7
  refined_share: 0.3
  smoothness: 0.0
  connectivity: 0.03
  threshold: 0.1
  heads: 6
  tolerance: 8.0e-5
  anchors: 700
