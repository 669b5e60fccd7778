"""The `janus` command: one module for each subcommand."""
