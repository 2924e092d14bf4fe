"""A process pool that survives the death of a worker, and progress bars that are safe to fork."""
