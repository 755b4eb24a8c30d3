"""The data matrix: rows in blocks, their moments, and the standardised view that solvers see."""
