"""Runs a program with the agent inside it, and collects what the agent sees."""
