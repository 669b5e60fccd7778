"""Readers of other profilers' files. Each writes a recording."""
