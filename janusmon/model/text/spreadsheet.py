"""Keeps users' text as text in a spreadsheet."""

from janusmon.model.text.names import printable


def spreadsheet_text(text: str) -> str:
    """A spreadsheet runs a cell that begins like a formula, unless an apostrophe comes first."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
