"""The one regression solver: an outer loop that certifies, around two inner methods."""
