defaults:
  - lvn
  - _self_
directed: true
