"""Users' files: tables are read, and results and models are written."""
