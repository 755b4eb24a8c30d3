"""The search for optimal weights, and for whole runs."""
