# @package _global_
# The LVN paper's backbone and trainer, which were the default of release 0.1. Its values are those that any unset
# setting falls back to, in lvngsl/models/backbone.py and lvngsl/training/settings.py.
