"""Gives each resource a path that is both a link and a folder's name, on any file system."""

from collections import Counter
from collections.abc import Callable
from urllib.parse import unquote

from faultwright_bmc.recording.links import escaped, key_of
from faultwright_bmc.recording.walk import Walked
from faultwright_bmc.redfish.links import local
from faultwright_bmc.redfish.source import ROOT

INDEX = "index.json"
_LONGEST_NAME = 100

Rename = Callable[[str, str], str]
"""Replaces the identifiers in a segment. It is given the parent's path too."""


class Layout:
    """A path stays as the BMC has it, unless it holds an identifier or cannot be a folder."""

    def __init__(self, walked: Walked, rename: Rename) -> None:
        self._rename = rename
        self._paths = {key: f"{ROOT}/{name}" for name, key in reversed(walked.tops.items())}
        self._paths |= {"": "", ROOT: ROOT}
        self._spellings = {path.lower(): path for path in self._paths.values()}
        self._taken = set(self._spellings)
        self._clashes: Counter[str] = Counter()
        # A link that led nowhere gets a place too, so that it leads nowhere in the mockup.
        keys = [*walked.documents, *walked.dangling, *walked.gaps]
        for key in sorted(keys, key=lambda key: (key.count("/"), "?" in key)):
            self._place(key)

    def path(self, key: str) -> str:
        return self._paths[key]

    def link(self, link: str) -> str:
        """The link as the mockup has it: with no host or query, and with its final slash and fragment."""
        written = local(link).partition("?")[0]
        path, *names = key_of(link).split("/")
        key = ""
        for name in names:
            key = f"{key}/{name}"
            path = self._paths.get(key) or self._unread(path, name)
        if unquote(path) == unquote(written.rstrip("/")) and key not in self._paths:
            path = written.rstrip("/")  # Such as a template, whose braces must stay unescaped.
        _, mark, fragment = link.partition("#")
        slash = "/" * (written.endswith("/") and not path.endswith("/"))
        return (path if written else "") + slash + mark + self._rename("", fragment)

    def _unread(self, parent: str, segment: str) -> str:
        path = f"{parent}/{self._name(parent, segment)}"
        return self._spellings.get(path.lower(), path)

    def _name(self, parent: str, segment: str) -> str:
        text = unquote(segment.partition("?")[0], errors="surrogateescape")
        return escaped(self._rename(parent, text).encode(errors="surrogateescape"))

    def _place(self, key: str) -> None:
        if key in self._paths:
            return
        parent, *names = key.split("/")
        so_far = ""
        for segment in names:
            so_far = f"{so_far}/{segment}"
            if so_far not in self._paths:
                self._paths[so_far] = self._folder(parent, segment, is_resource=so_far == key)
            parent = self._paths[so_far]

    def _folder(self, parent: str, segment: str, *, is_resource: bool) -> str:
        """Names that differ only in case share a folder, unless each is a resource."""
        name = self._name(parent, segment)
        if len(name) > _LONGEST_NAME:
            name = name[:_LONGEST_NAME].replace("%", "_")
        if name.startswith(".") or name.lower() in ("", INDEX):
            name = f"_{name}"
        path = wanted = f"{parent}/{name}"
        if is_resource:
            while path.lower() in self._taken:
                self._clashes[wanted.lower()] += 1
                path = f"{wanted}~{self._clashes[wanted.lower()] + 1}"
            self._taken.add(path.lower())
        return self._spellings.setdefault(path.lower(), path)
