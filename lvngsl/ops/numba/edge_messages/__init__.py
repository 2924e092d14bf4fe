"""The kernels of GINE and GatedGCN. They are limited by memory bandwidth, so they store few values per entry."""
