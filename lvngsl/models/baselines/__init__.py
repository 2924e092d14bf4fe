"""The baselines of the VN-GSL paper that PyG lacks. All of them classify the nodes of one graph."""
