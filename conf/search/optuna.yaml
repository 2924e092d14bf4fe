# @package _global_
hydra:
  mode: MULTIRUN
search:
  _target_: lvngsl.cli.search.OptunaSearch
  budget: 50 # distinct settings per method
  space: backbone # the file in space/ that every method searches besides its own; null for none
  batch: 5 # trials per method that are proposed at once
  sampler: auto # TPE, or random draws where splits overlap; tpe forces TPE, which biases the test scores
  seed: 0 # of the sampled settings
  save: null # a directory for the best trials' presets; name it in --config-dir to use them
