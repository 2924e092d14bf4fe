_target_: lvngsl.rewiring.degree_features.DegreeFeatures
