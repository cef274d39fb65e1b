"""One look at a real BMC, in which no resource is asked for twice."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from faultwright.vertical import Refusal
from faultwright_bmc.redfish.answer import Unreachable
from faultwright_bmc.redfish.client import CHASSIS, Client, local
from faultwright_bmc.redfish.index import Member, Place, Sensor, find_sensors
from faultwright_bmc.redfish.source import ROOT, Document, link_in, path_of

_MOST_PAGES = 1000


class Survey:
    """A `Source`. A resource that answers with an error is left out, and the error is kept."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._documents: dict[tuple[str, str], Document | None] = {}
        self.errors: list[Refusal] = []

    def get(self, link: str) -> Document | None:
        if (key := _key(link)) not in self._documents:
            try:
                self._keep(link, self._client.get(link))
            except Unreachable:
                raise
            except Refusal as error:
                self.errors.append(error)
                self._keep(link, None)
        return self._documents[key]

    def sensors(self) -> list[Sensor]:
        self._keep(CHASSIS, self._client.require(CHASSIS))
        return find_sensors(self)

    def at(self, place: Place) -> Document | None:
        document = self.get(place.path)
        if isinstance(place, Member) or document is None:
            return document
        items = document.get(place.array)
        item = items[place.position] if isinstance(items, list) and place.position < len(items) else None
        return item if isinstance(item, Mapping) else None

    def members(self, collection: str) -> Iterator[str]:
        """The links on all pages."""
        pages: set[tuple[str, str]] = set()
        page: object = collection
        while isinstance(page, str) and _key(page) not in pages and len(pages) < _MOST_PAGES:
            pages.add(_key(page))
            document = self.get(page) or {}
            yield from filter(None, map(link_in, _listed(document)))
            page = document.get("Members@odata.nextLink")

    def _keep(self, link: str, document: Document | None) -> None:
        self._documents[_key(link)] = document
        for member in _listed(document or {}):
            if (own := link_in(member)) and isinstance(member, Mapping) and "Reading" in member:
                self._documents.setdefault(_key(own), member)


def firmware_facts(client: Client) -> dict[str, str]:
    """The version of the manager that serves Redfish, or else of the first that has one."""
    survey = Survey(client)
    with suppress(Refusal):
        root = survey.get(ROOT) or {}
        serving = link_in(root.get("ManagerProvidingService"))
        for link in [serving] if serving else survey.members(f"{ROOT}/Managers"):
            if isinstance(version := (survey.get(link) or {}).get("FirmwareVersion"), str) and version:
                return {"firmware": version}
    return {}


def _listed(collection: Document) -> list[object]:
    members = collection.get("Members")
    return members if isinstance(members, list) else []


def _key(link: str) -> tuple[str, str]:
    return path_of(link), local(link).partition("#")[0].partition("?")[2]
