"""Trains a stack of splits at once, each with its own weights, batches, learning rate and stopping."""
