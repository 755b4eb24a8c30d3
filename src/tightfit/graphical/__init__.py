"""Sparse precision matrices: the graphical lasso, and the discriminant built on it."""
