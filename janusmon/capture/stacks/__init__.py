"""Python stacks that are read from outside the program, and so need no GIL."""
