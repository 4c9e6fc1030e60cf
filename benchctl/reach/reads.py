"""Asks the file system which files have been read, since it also knows of native code and of mappings."""

import os
from collections.abc import Collection
from pathlib import Path

# Most file systems note a read only if the last one is older than the file's content, or than a day.
_LONG_AGO_NS = 2 * 24 * 3600 * 10**9


class ReadWatch:
    def __init__(self, folder: Path, places: Collection[Path]) -> None:
        self._files = {place: folder / place for place in places if (folder / place).is_file()}
        self._access_times_ns = {place: _backdate(file) for place, file in self._files.items()}
        self.is_blind = False
        """A file system may be mounted so that it keeps no times of access."""
        for file in list(self._files.values())[:1]:
            with file.open("rb") as stream:
                stream.read(1)
            self.is_blind = not self.take()

    def take(self) -> set[Path]:
        """Returns what has been read since this was last asked, or has been removed."""
        read = set()
        for place, file in self._files.items():
            try:
                if file.stat().st_atime_ns != self._access_times_ns[place]:
                    read.add(place)
                    self._access_times_ns[place] = _backdate(file)
            except OSError:
                read.add(place)
        return read


def _backdate(file: Path) -> int:
    changed_ns = file.stat().st_mtime_ns
    os.utime(file, ns=(max(changed_ns - _LONG_AGO_NS, 0), changed_ns))
    return file.stat().st_atime_ns
