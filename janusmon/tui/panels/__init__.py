"""Parts of screens: each turns one result into lines."""
