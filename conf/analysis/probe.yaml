_target_: lvngsl.analysis.probe.Probe
width: 64 # of the MLP; the paper does not give it
depth: 2
spread: ci95 # or std
