import itertools
import threading

import pytest

from faultwright_worker.lab.host.inventory import Provision
from faultwright_worker.lab.images import ImageCache
from support.artifact_store import serving
from support.clocks import SimulatedClock


@pytest.fixture
def store(tmp_path):
    with serving(tmp_path / "store") as store:
        yield store


@pytest.fixture
def other_store(tmp_path):
    with serving(tmp_path / "other-store") as store:
        yield store


@pytest.fixture
def clock():
    return SimulatedClock()


@pytest.fixture
def cached(tmp_path):
    return lambda: sorted((tmp_path / "images").glob("*"))


@pytest.fixture
def obtain(tmp_path, store, clock):
    """Each call is another run's, unless it names a `run`. Further keys are those of `provision`."""
    runs = itertools.count()

    def obtain(
        image, *, run=None, limit=2**30, local=False, progress=None, stopping=None, clock=clock, **keys
    ):
        keys = {"sources": [f"{store.url}/fw/"], "install": ["flash", "{image}"], **keys}
        return ImageCache(tmp_path / "images", limit, clock).obtain(
            image,
            Provision.model_validate(keys),
            tmp_path / "runs" / (run or str(next(runs))),
            local=local,
            progress=progress or (lambda done, size: None),
            stopping=stopping or threading.Event(),
        )

    return obtain
