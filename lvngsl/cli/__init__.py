"""The commands, with their Hydra configuration and W&B logging. No lower layer imports Hydra or W&B."""
