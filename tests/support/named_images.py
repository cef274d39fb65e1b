"""Images that are only named, and what a lab host would record of them."""

from hashlib import sha256

from faultwright.protocol.workflow import StepRecord
from faultwright.records.event_types import IMAGE_KEY, ImageReady
from faultwright.records.requests import ImageRequest
from faultwright.records.wire import updated
from faultwright.store import transitions

SIGNATURE = "X-Amz-Signature=0ther-eyes-must-not-see"


def digest(build):
    return sha256(build.encode()).hexdigest()


def asked(build, query=SIGNATURE):
    return ImageRequest(url=f"https://images.invalid/{build}.bin?{query}", sha256=digest(build), build=build)


def held(build, /, **fields):
    """As a run's document has it once the rig is ready."""
    return updated(asked(build).to_show(), **{"installed": True, "version": f"v{build}", **fields})


def provision(service, *runs, installed=True, version="v1"):
    for run in runs:
        image = updated(run.image, installed=installed, version=version)
        ready = ImageReady(key=IMAGE_KEY, message="the rig is ready", image=image).event()
        with service.uow.write() as connection:
            transitions.record(connection, StepRecord(run=run.id, events=[ready]))
