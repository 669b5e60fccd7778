"""What a run is made of: events, the things they name, and interval arithmetic."""
