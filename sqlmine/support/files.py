"""Writes a file so that it is either whole or absent."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlmine.support.errors import Error

FilePath = str | os.PathLike[str]


def check_writable(path: FilePath, replace: bool) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise Error(f"Give the path of a file, not {path!r}.")
    if not Path(path).parent.is_dir():
        raise Error(f"There is no folder {str(Path(path).parent)!r}.")
    if not replace and os.path.lexists(path):
        raise Error(f"{os.fspath(path)!r} exists. Give `replace` to overwrite it.")
    return Path(path)


@contextmanager
def drafted(path: FilePath, replace: bool) -> Iterator[Path]:
    """A file to write beside the path, which takes its place when the block ends well."""
    final = check_writable(path, replace)
    try:
        with tempfile.TemporaryDirectory(dir=final.parent, prefix=".sqlmine") as folder:
            yield (draft := Path(folder, "draft" + final.suffix.lower()))
            draft.replace(check_writable(final, replace))
    except OSError as error:
        raise Error(f"Cannot write {str(final)!r}: {error.strerror or error}.") from error
