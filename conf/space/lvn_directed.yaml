defaults:
  - lvn
