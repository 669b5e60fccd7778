"""What a program calls. `janusmon` re-exports the public part."""
