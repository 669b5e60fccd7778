"""Finds out what will work on this machine, and how to fix the rest."""
