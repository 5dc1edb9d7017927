"""Which files make up the table that a path, a glob, a folder or a URI names."""

import itertools
import re
from pathlib import Path, PurePosixPath

from raytab.support.caching import cached_property
from raytab.support.errors import InputError
from raytab.tables.io.finding import RemoteFiles, find_files, has_wildcard
from raytab.tables.io.formats import is_parquet
from raytab.tables.io.opening import File


class Matches:
    """The files of one table. `role` is what messages call it, if there are none."""

    def __init__(self, source: str, role: str) -> None:
        self._found = find_files(source)
        matches = self._found.matches
        if not matches:
            raise InputError(f"{role}: no such file")
        self.base = _fixed_part(self._found.pattern, matches)
        self.paths = matches
        self.filesystem = None  # set if the files are the parts of one Parquet dataset
        folders = {match for match in matches if self._found.is_folder(match)}
        if folders or all(is_parquet(Path(match)) and self._partition(match) for match in matches):
            parts = [self._files_in(match) if match in folders else [match] for match in matches]
            self.paths = list(dict.fromkeys(itertools.chain(*parts)))  # `**` matches a folder and its files alike
            if not self.paths:
                raise InputError(f"{role}: the folder has no files")
            self.filesystem = self._found.filesystem_with(self.paths)

    @cached_property
    def files(self) -> list[File]:
        """Each file, ready to be read. A remote file or a pipe is fetched only once, so all readers see the same."""
        if not (self.filesystem and isinstance(self._found, RemoteFiles)):
            return list(map(self._found.file, self.paths))
        return [File(Path(path), self.filesystem.open_input_file(path).read()) for path in self.paths]

    @property
    def partitions(self) -> list[str]:
        """For each file, the `key=value` folders that are read as columns."""
        return [self._partition(path) if self.filesystem else "" for path in self.paths]

    def _partition(self, path: str) -> str:
        folders = PurePosixPath(path.removeprefix(self.base)).parent.parts
        return "/".join(folder for folder in folders if "=" in folder)

    def _files_in(self, folder: str) -> list[str]:
        """Return the files at any depth in `folder`, but for hidden ones and bookkeeping such as Spark's `_SUCCESS`."""
        paths = sorted(self._found.files_under(folder))
        return [path for path in paths if not re.search(r"(^|/)[._]", path.removeprefix(folder))]


def _fixed_part(pattern: str, matches: list[str]) -> str:
    """Return the pattern up to its first wildcard. The `key=value` folders in that part are not columns."""
    if matches == [pattern]:
        return pattern
    fixed = itertools.takewhile(lambda part: not has_wildcard(part), PurePosixPath(pattern).parts)
    return "/".join(fixed).replace("//", "/")
