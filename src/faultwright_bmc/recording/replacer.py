"""Rewrites a BMC's resources, with a stand-in for each identifier."""

import re
from collections.abc import Callable
from typing import Any

from faultwright_bmc.recording.identifiers import Identifiers, as_text, kind_of
from faultwright_bmc.recording.links import is_reference
from faultwright_bmc.recording.properties import Property
from faultwright_bmc.recording.stand_ins import Kind, StandIns, identity
from faultwright_bmc.redfish.links import local
from faultwright_bmc.redfish.source import Document

_MESSAGES = ("Message", "MessageArgs", "Originator")
_OF_AN_ACCOUNT = ("Id", "Name", "Description")
_NUMBERS_OF_A_PLACE = ("Latitude", "Longitude", "HouseNumber")
_ACCOUNTS = re.compile(r"/Accounts$", re.IGNORECASE)


class Replacer:
    def __init__(self, identifiers: Identifiers) -> None:
        self._identifiers = identifiers
        self.stand_ins = StandIns(identifiers.identities)
        self._done: dict[tuple[str, bool, bool], str] = {}

    def segment(self, parent: str, text: str) -> str:
        """One segment of a path. OpenBMC's accounts have their user's name there."""
        return self.text(text, names_accounts=bool(_ACCOUNTS.search(parent)))

    def text(self, text: str, *, names_accounts: bool = False, is_version: bool = False) -> str:
        if (key := (text, names_accounts, is_version)) not in self._done:
            pieces, done = [], 0
            for start, end, found in self._identifiers.find(text, names_accounts=names_accounts):
                kind, written = found.kind, text[start:end]
                if (
                    is_version
                    and kind is Kind.IP
                    and (kind, identity(kind, found.text)) not in self._identifiers.own
                ):
                    continue
                spelling = written if len(written) == len(found.text) else found.text
                pieces += [text[done:start], self.stand_ins.of(kind, spelling)]
                done = end
            self._done[key] = "".join([*pieces, text[done:]])
        return self._done[key]

    def document(self, path: str, document: Document, link: Callable[[str], str]) -> Any:
        """`link` gives a link as the mockup has it."""
        is_account = bool(_ACCOUNTS.search(path.rpartition("/")[0]))
        naming_accounts = _MESSAGES + _OF_AN_ACCOUNT * is_account

        def replaced(node: Any, where: Property) -> Any:
            if isinstance(node, list):
                return [replaced(each, where) for each in node]
            if isinstance(node, dict):
                new = {
                    self.text(name): replaced(each, where.child(name, node)) for name, each in node.items()
                }
                if new != node:
                    new.pop("@odata.etag", None)  # It may be a digest of the original.
                return new
            if isinstance(node, str) and (is_reference(where.name, node) or _is_path(node)):
                return link(node)
            return self._value(node, where, where.name in naming_accounts)

        return replaced(document, Property())

    def _value(self, value: Any, where: Property, names_accounts: bool) -> Any:
        if where.name in _NUMBERS_OF_A_PLACE and type(value) in (int, float):
            return type(value)(0)
        if where.kind and (text := as_text(value)) and (kind := kind_of(where, text)):
            # A distinctive one is replaced as in any text, so it has one stand-in even if it is of two kinds.
            if isinstance(value, str) and not self._identifiers.is_distinctive(text):
                return value.replace(text, self.stand_ins.of(kind, text))
            if isinstance(value, int) and kind in (Kind.SERIAL, Kind.HEX):
                return int(self.stand_ins.of(Kind.SERIAL, text))
        if isinstance(value, str):
            is_version = where.is_version and "://" not in value
            return self.text(value, names_accounts=names_accounts, is_version=is_version)
        return value


def _is_path(text: str) -> bool:
    return bool(re.fullmatch(r"/redfish/\S*", local(text), re.IGNORECASE))
