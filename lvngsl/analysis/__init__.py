"""Analyses of graph structure and of trained models, with a module for each option of ``analysis=``."""
