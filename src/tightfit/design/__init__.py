"""Optimal experiment design, and its dual, the smallest enclosing ellipsoid."""
