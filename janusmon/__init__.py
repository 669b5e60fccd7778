"""janusmon: a live terminal monitor for GPU programs."""
