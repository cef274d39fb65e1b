"""The routes through which people list and maintain lab hosts."""

from fastapi import APIRouter
from pydantic import BaseModel

from faultwright.records.hosts import Host
from faultwright_api.routes.dependencies import HostsForViewer

router = APIRouter(tags=["hosts"])


class HostList(BaseModel):
    hosts: list[Host]


@router.get("/hosts")
def list_hosts(hosts: HostsForViewer) -> HostList:
    return HostList(hosts=hosts.hosts())
