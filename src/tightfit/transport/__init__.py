"""Exact transport plans and the earth mover's distance."""
