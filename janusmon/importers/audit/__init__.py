"""Checks a trace's device records against its calls, in whatever format they came."""
