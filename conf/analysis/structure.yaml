_target_: lvngsl.analysis.structure.Structure
measures: [gap, resistance, forman, ollivier] # leave out any that takes too long
max_graphs: 500 # a random sample beyond this
