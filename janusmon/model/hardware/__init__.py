"""What is known of devices without asking them: their vendors' ways, and their peaks."""
