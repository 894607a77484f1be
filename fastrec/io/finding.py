"""Finding the images that an annotation file names. The rules are in docs/formats.md."""

import os
import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import islice

from fastrec.core.decoding import IMAGE_SUFFIXES
from fastrec.io.source import error_at

IMAGE_FOLDER = re.compile(r"^(image|img|photo|picture)|(image|img|photo|pic|picture|frame|scan)s?$", re.IGNORECASE)
# Levels searched below a folder: enough for images/train/site.
DEPTH = 3
# Folders listed in one search, so that a file in a home folder does not set off a walk of the whole disk.
MAX_FOLDERS = 2_000
# Circles of search: the folder; those below it and its image-named siblings; its parent and its other siblings; and the
# parent's image-named siblings. From the third on, a file of the right name may well belong to another set.
N_CIRCLES, FAR_CIRCLE = 4, 2

Index = dict[str, list[str]]


class ImageFinder:
    """Looks for names as written, then by file name ever farther from `folder`. With `images`, only there."""

    def __init__(self, path: str, folder: str, images: str | None) -> None:
        self.path, self.root, self.is_confined = path, images or folder, images is not None
        self._listings: dict[str, tuple[set[str], list[str]]] = {}
        self._folders: dict[str, tuple[str, set[str]]] = {}
        self._folder_indices: dict[str, Index] = {}
        self._indices: list[Index] = []
        self._circles = self._circles_of_folders()
        self._searched: dict[str, int] = {}  # the circle in which each name that needed a search was found

    def find_all(self, names: Sequence[str | None], stems: dict[int, str]) -> list[str | None]:
        """The path of each name, or None. A name may lack its suffix."""
        chosen = list(names)
        for image, stem in stems.items():
            if self.find(stem):
                chosen[image] = stem
        found = {name: self.find(name) for name in dict.fromkeys(chosen) if name}
        if self._searched:
            self._drop_shared(found)
            self._drop_namesakes(found)
            self._warn_of_strays(found)
        return [found[name] if name else None for name in chosen]

    def expected(self, name: str) -> str:
        """Where an image that was not found should have been."""
        name = name.replace("\\", "/")
        return os.path.join(self.root, name.rpartition("/")[2] if re.match("/|[A-Za-z]:", name) else name)

    def find(self, name: str) -> str | None:
        """The path of one name, or None."""
        head, slash, base = name.replace("\\", "/").rpartition("/")
        prefix, files = self._folder(head + slash)
        if base in files:
            return prefix + base
        key = _folded(base)
        neighbours = self._index_of(prefix) if files else {}
        if key in neighbours:
            self._searched[name] = 0
            return self._best(name, neighbours[key])
        if neighbours and prefix != os.path.join(self.root, ""):
            return None  # the named folder is there, with other images, so a namesake elsewhere is another picture
        for circle in range(N_CIRCLES):
            if circle == len(self._indices):
                self._indices.append(self._index(next(self._circles, ())))
            if key in self._indices[circle]:
                self._searched[name] = circle
                return self._best(name, self._indices[circle][key])
        return None

    def _folder(self, written: str) -> tuple[str, set[str]]:
        """The path, with a final separator, and the files of a folder as the annotation file writes it."""
        if written not in self._folders:
            prefix = os.path.join(os.path.normpath(os.path.join(self.root, written)), "")
            is_remote = written.startswith("//") and not self.root.replace("\\", "/").startswith("//")
            # Merely listing \\host\share would make Windows log in to whichever host a file names.
            is_barred = is_remote or (self.is_confined and not prefix.startswith(os.path.join(self.root, "")))
            self._folders[written] = prefix, set() if is_barred else self._listing(prefix)[0]
        return self._folders[written]

    def _circles_of_folders(self) -> Iterator[Iterable[str]]:
        yield [self.root]
        below = islice(self._walk([self.root]), 1, None)
        if self.is_confined:
            yield below
            return
        parent = os.path.dirname(self.root)
        siblings = [folder for folder in self._listing(parent)[1] if folder != self.root]
        yield [*below, *self._walk(_named_for_images(siblings))]
        yield [parent, *siblings[:MAX_FOLDERS]]
        yield self._walk(_named_for_images(self._listing(os.path.dirname(parent))[1]))

    def _walk(self, level: list[str]) -> Iterator[str]:
        budget = MAX_FOLDERS
        for _ in range(DEPTH + 1):
            level = level[:budget]
            budget -= len(level)
            yield from level
            level = [child for folder in level for child in self._listing(folder)[1]]

    def _listing(self, folder: str) -> tuple[set[str], list[str]]:
        """A folder's file names, and the paths of its visible folders."""
        folder = os.path.normpath(folder)
        if folder not in self._listings:
            files, folders = self._listings[folder] = set(), []
            try:
                with os.scandir(folder) as entries:
                    for entry in entries:
                        if not entry.is_dir():
                            files.add(entry.name)
                        elif not entry.name.startswith((".", "__")):
                            folders.append(entry.path)
            except (OSError, ValueError):  # it is not there, is private, or has a name that no folder can have
                pass
            folders.sort()
        return self._listings[folder]

    def _index_of(self, folder: str) -> Index:
        if folder not in self._folder_indices:
            self._folder_indices[folder] = self._index([folder])
        return self._folder_indices[folder]

    def _index(self, folders: Iterable[str]) -> Index:
        """The images in some folders, under their folded names with and without the suffix."""
        index: Index = {}
        for folder in folders:
            prefix = os.path.join(folder, "")
            for name in self._listing(folder)[0]:
                key = _folded(name)
                stem, dot, suffix = key.rpartition(".")
                if dot + suffix in IMAGE_SUFFIXES:
                    index.setdefault(key, []).append(prefix + name)
                    index.setdefault(stem, []).append(prefix + name)
        return index

    def _best(self, name: str, candidates: list[str]) -> str:
        """The candidate whose folders agree longest with those in the name."""
        if len(candidates) == 1:
            return candidates[0]
        agreement = {path: _agreement(name, path) for path in sorted(candidates)}
        most = max(agreement.values())
        best = list({os.path.realpath(path): path for path, n in agreement.items() if n == most}.values())
        if len(best) > 1:
            cause = f"the image {name} could be {best[0]} or {best[1]}; give the right folder as images (--images)"
            raise error_at((self.path, None), f"{cause}, or move one of them")
        return best[0]

    def _drop_shared(self, found: dict[str, str | None]) -> None:
        """If a/1.jpg is there and b/1.jpg is not, the search for the second must not settle for the first."""
        claims = defaultdict(list)
        for name, path in found.items():
            if path:
                claims[path].append(name)
        for path, names in claims.items():
            if len(names) > 1:
                qualified = [name for name in names if len(_parts(name)) > 1]
                most = max((_agreement(name, path) for name in qualified), default=0)
                best = [name for name in qualified if _agreement(name, path) == most]
                if len({tuple(_parts(name)) for name in best}) > 1 and any(name in self._searched for name in best):
                    raise error_at((self.path, None), f"{path} could be the image {best[0]} or {best[1]}")
                found.update({name: None for name in qualified if name not in best and name in self._searched})

    def _drop_namesakes(self, found: dict[str, str | None]) -> None:
        """A folder that repeats the names of images found elsewhere is another set, numbered alike."""
        homes: dict[str, dict[str, str]] = defaultdict(dict)  # for each folder as written: file name to real folder
        for name, path in found.items():
            if path:
                folder, file = os.path.split(path)
                homes[_written_folder(name)][file] = folder

        @cache
        def is_another_set(written: str, folder: str) -> bool:
            files = self._listing(folder)[0]
            return any(home != folder and file in files for file, home in homes[written].items())

        for name, circle in self._searched.items():
            if circle and (path := found.get(name)) and is_another_set(_written_folder(name), os.path.dirname(path)):
                found[name] = None

    def _warn_of_strays(self, found: dict[str, str | None]) -> None:
        paths = {name: path for name, path in found.items() if path}
        strays = [path for name, path in paths.items() if self._searched.get(name, 0) >= FAR_CIRCLE]
        if 0 < len(strays) < len(paths):
            warnings.warn(
                f"{self.path}: {len(strays)} of its images were found only in a neighbouring folder, away from the "
                f"others. Check that they are the right ones: {strays[0]}",
                stacklevel=2,
            )


def _named_for_images(folders: list[str]) -> list[str]:
    return [folder for folder in folders if IMAGE_FOLDER.search(os.path.basename(folder))]


def _folded(name: str) -> str:
    """A name without its case, and with accents and spaces spelt one way (macOS splits accents off)."""
    return unicodedata.normalize("NFKC", name).casefold()


def _written_folder(name: str) -> str:
    return name.replace("\\", "/").rpartition("/")[0]


def _parts(path: str) -> list[str]:
    return [part for part in re.split(r"[\\/]", _folded(path)) if part not in ("", ".")]


def _agreement(name: str, path: str) -> int:
    """How many folders, counted back from the file, have the same names."""
    pairs = list(zip(_parts(name)[-2::-1], _parts(path)[-2::-1], strict=False))
    return next((count for count, (written, real) in enumerate(pairs) if written != real), len(pairs))
