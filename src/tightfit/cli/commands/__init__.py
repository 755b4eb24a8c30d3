"""One module for each command, named after it. Each imports its family only when it runs."""
