"""Pure functions from a run to what it means. Start at `analyze.py`."""
