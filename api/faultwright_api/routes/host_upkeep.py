"""The routes through which people list and maintain lab hosts."""

from typing import Annotated

from fastapi import APIRouter
from pydantic import BaseModel

from faultwright.records.hosts import DrainRequest, Host
from faultwright.service.lab.host_upkeep import HostUpkeep
from faultwright.service.resources import Resources
from faultwright_api.routes.dependencies import requires

router = APIRouter(prefix="/hosts", tags=["hosts"])


def _upkeep(resources: Resources) -> HostUpkeep:
    return HostUpkeep(resources.runs.uow, resources.runs.caller)


UpkeepForViewer = Annotated[HostUpkeep, requires("viewer", _upkeep)]
UpkeepForOperator = Annotated[HostUpkeep, requires("operator", _upkeep)]


class HostList(BaseModel):
    hosts: list[Host]


@router.get("")
def list_hosts(hosts: UpkeepForViewer) -> HostList:
    return HostList(hosts=hosts.hosts())


@router.post("/{host}/drain")
def drain_host(hosts: UpkeepForOperator, host: str, body: DrainRequest | None = None) -> Host:
    """The host finishes what it has, takes nothing new and raises no alarm."""
    return hosts.drain(host, body.reason if body else None)


@router.post("/{host}/undrain")
def undrain_host(hosts: UpkeepForOperator, host: str) -> Host:
    return hosts.undrain(host)


@router.delete("/{host}", status_code=204)
def remove_host(hosts: UpkeepForOperator, host: str) -> None:
    """Forget a host that is offline and has no live runs, and retire its rigs."""
    hosts.remove_host(host)
