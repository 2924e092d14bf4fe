defaults:
  - /shared/backbone@_here_
  - _self_
_target_: lvngsl.models.Cheb
terms: 2 # Chebyshev polynomials, from order 0
