"""Joining a process that janus did not start."""
