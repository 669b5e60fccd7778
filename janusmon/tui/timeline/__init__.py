"""The rows of a timeline: which there are, how they are drawn, and how to find an event."""
