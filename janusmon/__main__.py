"""`python -m janusmon` is `janus`."""

from janusmon.cli.main import main

main()
