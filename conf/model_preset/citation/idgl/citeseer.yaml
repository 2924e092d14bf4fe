# @package _global_
model:
  given_share: 0.6
  refined_share: 0.5
  smoothness: 0.4
  sparsity: 0.2
  threshold: 0.3
  heads: 1
  tolerance: 1.0e-3
