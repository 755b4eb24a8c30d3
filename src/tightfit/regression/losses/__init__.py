"""The losses: squared loss, and the likelihood of any of the ``families``."""
