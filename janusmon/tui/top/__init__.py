"""`janus top`: the machine's GPUs and programs."""
