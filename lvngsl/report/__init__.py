"""Statistics and tables from result files. Nothing here imports torch or W&B."""
