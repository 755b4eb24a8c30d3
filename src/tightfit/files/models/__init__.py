"""Model files. docs/model-file.md defines the format."""
