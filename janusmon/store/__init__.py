"""One run, from any number of recordings, queried by time."""
