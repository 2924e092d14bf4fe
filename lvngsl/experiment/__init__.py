"""The stages that ``experiment.py`` takes a split through."""
