"""The functions that ``import lvngsl`` exports: experiments from Python, without Hydra or W&B."""
