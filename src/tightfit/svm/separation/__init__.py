"""Surfaces that separate two sets of points, or the proof that there is none."""
