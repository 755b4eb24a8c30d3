"""Kernel values: the kernels, and the ways in which their matrices are computed or kept."""
