"""The devices on which `bench` can time work, one to a module."""
