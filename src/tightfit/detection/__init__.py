"""Optimal rules for deciding among hypotheses from one observed outcome."""
