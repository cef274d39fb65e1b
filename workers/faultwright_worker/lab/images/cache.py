"""Gives a run its image: from the lab host's cache, from a source or, in a local run, from a file."""

import errno
import hashlib
import logging
import os
import re
import shutil
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from urllib.parse import unquote_to_bytes

from faultwright.errors import Refusal, Unproved
from faultwright.records.events import RunImage
from faultwright.syntax.image_names import is_file
from faultwright.system import files
from faultwright.system.clock import Clock
from faultwright_worker.lab.host.inventory import Provision
from faultwright_worker.lab.host.inventory.image_urls import ImageUrl
from faultwright_worker.lab.host.inventory.rig import strict_digest
from faultwright_worker.lab.host.inventory.sizes import show_size
from faultwright_worker.lab.images import partial_files
from faultwright_worker.lab.images.run_copy import copy_verified, file_name, holds
from faultwright_worker.lab.images.transfer import Progress, Transfer

_log = logging.getLogger(__name__)

KEEP_FREE = 64 * 2**20
"""Bytes of the disk that no image may take, so that other runs can still write their journals."""
_ENTRY = re.compile("[0-9a-f]{64}-[0-9a-f]{32}")


@dataclass(frozen=True)
class ImageCache:
    """It keeps no state but its folder, which any number of threads and processes may share."""

    folder: Path
    limit: int
    """In bytes."""
    clock: Clock = field(default_factory=Clock)

    def obtain(
        self,
        image: RunImage,
        provision: Provision,
        into: Path,
        *,
        local: bool,
        progress: Progress,
        stopping: threading.Event,
    ) -> Path:
        """A read-only file in the folder `into`, which has just been seen to have the image's digest.

        It blocks for at most `fetch_timeout`, and is safe to repeat. `progress` is called often during a
        download, on the caller's thread. Raises `Refusal`, `Unproved` or `Stopped`.
        """
        sha256 = strict_digest(image.sha256)
        transfer = Transfer(provision, progress, stopping, self.clock, self.clock.monotonic())
        origin = _local_file(image.url, local) or _listed_url(image.url, provision)
        name = origin.name if isinstance(origin, Path) else "".join(origin.segments[-1:])
        path = into.absolute() / file_name(sha256, name)
        try:
            files.make_folder(into)
            if holds(path, sha256, transfer):
                return path
            if isinstance(origin, Path):
                self._copy_local(origin, path, sha256, transfer)
            else:
                self._copy_fetched(origin, path, sha256, transfer)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise _disk_full(self.folder, error.strerror) from error
            raise Unproved(f"the image cannot be stored on the lab host: {error}") from error
        return path

    def _copy_local(self, file: Path, path: Path, sha256: str, transfer: Transfer) -> None:
        if not (file.is_file() and os.access(file, os.R_OK)):
            raise Refusal(f"the image {file} is not a file that can be read")
        with file.open("rb") as original:
            transfer.check_size(size := file.stat().st_size)
            self._make_room(path.parent, size)
            found = copy_verified(original, path, sha256, transfer)
        if found != sha256:
            raise Unproved(
                f"the image {file} has the SHA-256 {found}, but the run names {sha256}. "
                "The digest is another build's, or the file has changed since the run was submitted"
            )

    def _copy_fetched(self, url: ImageUrl, path: Path, sha256: str, transfer: Transfer) -> None:
        from faultwright_worker.lab.images.download import Download

        entry = self.folder / _entry_name(url, sha256, transfer.provision)
        staged = entry.with_suffix(partial_files.SUFFIX)
        partial_files.delete_abandoned(self.folder)
        try:
            with partial_files.writing(staged, partial(_wait_for, staged, transfer)):
                if self._copy_stored(entry, path, sha256, transfer):
                    return
                Download(url, sha256, staged, transfer, partial(self._make_room, self.folder)).run()
                if not self._copy_stored(staged, path, sha256, transfer):
                    raise Unproved(
                        f"the image changed after it was written to {self.folder}. Check that disk"
                    )
                if staged.stat().st_size <= self.limit:
                    staged.replace(entry)
        finally:
            self._trim()

    def _copy_stored(self, stored: Path, path: Path, sha256: str, transfer: Transfer) -> bool:
        """False if the file is missing, too big or damaged. Once it is open, no eviction can take it."""
        try:
            original = stored.open("rb")
        except FileNotFoundError:
            return False
        with original:
            size = os.fstat(original.fileno()).st_size
            if size > transfer.provision.max_size:
                return False
            os.utime(original.fileno(), ns=(time.time_ns(),) * 2)
            self._make_room(path.parent, size, keep=stored)
            if copy_verified(original, path, sha256, transfer) == sha256:
                return True
        _log.warning("the cached image %s is damaged, and is deleted", stored)
        stored.unlink(missing_ok=True)
        return False

    def _entries(self) -> list[tuple[Path, int]]:
        """With their sizes, the least recently used first."""
        found = []
        for path in self.folder.glob("*"):
            with suppress(FileNotFoundError):
                if _ENTRY.fullmatch(path.name):
                    found.append(((status := path.stat()).st_mtime_ns, path, status.st_size))
        return [(path, size) for _, path, size in sorted(found)]

    def _trim(self) -> None:
        entries = self._entries()
        total = sum(size for _, size in entries)
        for path, size in entries:
            if total > self.limit:
                path.unlink(missing_ok=True)
                total -= size

    def _make_room(self, folder: Path, size: int, keep: Path | None = None) -> None:
        """Evicts images until `size` bytes fit on the folder's disk, unless that cannot be enough."""
        free = shutil.disk_usage(folder).free
        if (lacking := size + KEEP_FREE - free) <= 0:
            return
        entries = [(path, each) for path, each in self._entries() if path != keep]
        if sum(each for _, each in entries) < lacking:
            raise _disk_full(folder, f"{show_size(size + KEEP_FREE)} must be free, and {show_size(free)} is")
        for path, freed in entries:
            if lacking > 0:
                path.unlink(missing_ok=True)
                lacking -= freed


def _local_file(url: str, local: bool) -> Path | None:
    if not is_file(url):
        return None
    if not local:
        raise Refusal("only a local run may name a file as its image. Name a URL under the rig's `sources`")
    if not (found := re.fullmatch(r"(?is)file://(/.*)", url)):
        raise Refusal("the image's URL names no file of this machine. Write it like file:///builds/image.bin")
    return Path(os.fsdecode(unquote_to_bytes(found[1])))


def _listed_url(text: str, provision: Provision) -> ImageUrl:
    from faultwright_worker.lab.images.download import listed_source

    try:
        url = ImageUrl.parse(text)
    except ValueError as error:
        raise Refusal(f"the image's URL cannot be used: {error}") from None
    listed_source(url, provision.sources)
    return url


def _entry_name(url: ImageUrl, sha256: str, provision: Provision) -> str:
    """The digest alone would not do as the key.

    A new build's URL with an old build's digest would then install the old build, and a rig could be
    given what only another rig's sources allow.
    """
    fetched_as = "\n".join([str(url.sent), *sorted(source.url for source in provision.sources)])
    return f"{sha256}-{hashlib.sha256(fetched_as.encode()).hexdigest()[:32]}"


def _wait_for(staged: Path, transfer: Transfer) -> None:
    """Another run is fetching the image, so its progress is this run's too."""
    with suppress(FileNotFoundError):
        if size := staged.stat().st_size:
            transfer.progress(size, None)
    transfer.wait(0.1)


def _disk_full(folder: Path, detail: str | None) -> Unproved:
    return Unproved(f"the lab host's disk has no room for the image ({detail}). Free some space for {folder}")
