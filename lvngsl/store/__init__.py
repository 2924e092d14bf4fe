"""Result files and the cache. Nothing here imports torch."""
