"""Opens files, or a live socket, as one run."""
