defaults:
  - fosr
