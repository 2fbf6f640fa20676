"""The one exception that users see, and the wording that refusals share."""

import difflib
import re
from collections.abc import Iterable
from urllib.parse import unquote


class Error(Exception):
    """A refusal. The message names the option, column or value at fault, and what to do."""

    __module__ = "sqlmine"


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists the first few."""
    by_folded = {each.casefold(): each for each in known}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    if nearest:
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    return f"Choose from {listing(by_folded.values())}." if by_folded else ""


def listing(names: Iterable[object], most: int = 8) -> str:
    """Names quoted and joined by commas, cut short when there are many."""
    quoted = [repr(name) for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def counted(number: int, noun: str) -> str:
    """A number with its noun, such as "1 line" or "2,000 lines"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def without_passwords(message: str, *urls: str) -> str:
    """A message without the passwords of some connection URLs, whole or in the pieces that a parser made of them."""
    for url in urls:
        for password in re.findall(r"://[^:/@]*:(.*)@|password=([^&]*)", url, re.DOTALL):
            pieces = {
                each
                for text in password
                for each in (text, unquote(text), *re.split(r"[@/:?#&= ]", text))
                if each
            }
            for piece in sorted(pieces, key=len, reverse=True):
                message = re.sub(rf"(?<![A-Za-z0-9]){re.escape(piece)}(?![A-Za-z0-9])", "***", message)
    return message
