"""Ratings and matrix completion."""
