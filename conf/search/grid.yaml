# @package _global_
hydra:
  mode: MULTIRUN
search:
  _target_: lvngsl.cli.search.GridSearch
  budget: 50 # distinct settings per method, drawn at random from its grid; null tries all
  space: backbone # the file in space/ that every method searches besides its own; null for none
  seed: 0 # of the sampled settings
  save: null # a directory for the best trials' presets; name it in --config-dir to use them
