"""Keeping text as text in a CSV file that a spreadsheet will open."""

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def as_text_cell(text: str) -> str:
    """Return text that a spreadsheet will not take for a formula."""
    return f"'{text}" if text.lstrip(" ").startswith(_FORMULA_STARTS) else text


def from_text_cell(cell: str) -> str:
    return cell[1:] if as_text_cell(cell[1:]) == cell else cell
