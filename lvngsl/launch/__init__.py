"""Runs built plans: assigns their splits to workers, GPUs or Slurm jobs, and reports progress and failures."""
