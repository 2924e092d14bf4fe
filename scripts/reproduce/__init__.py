"""Runs the experiments of docs/reproduction.md, and keeps that page up to date with their results."""
