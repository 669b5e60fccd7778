"""The Chrome trace event format, and the profilers that write it."""
