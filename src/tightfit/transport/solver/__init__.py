"""A network simplex on a short list of routes, started from coarser problems."""
