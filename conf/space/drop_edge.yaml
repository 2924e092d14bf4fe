# Ours, covering the published settings.
rewiring.keep_fraction: 0.05,0.1,0.3,0.5,0.7,0.8,0.9
