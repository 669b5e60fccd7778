"""The .janus format: frames, and how they are written and read."""
