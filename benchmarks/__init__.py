"""Speed and size, measured beside a peer or a target."""
