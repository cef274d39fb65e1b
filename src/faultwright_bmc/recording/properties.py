"""What a property's name says about its value."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from faultwright_bmc.recording.stand_ins import Kind

# Each is matched against the end of `parent.name`, in lower case and without digits.
_NAMES = {
    Kind.SERIAL: r"""
        serial(number|num|no)?s? | (\.|board|product|chassis|system)sn | (service|asset|svc)tag | assetnumber
        | expressservicecode | ppi[dn] | protectedidentificationnumber | serviceidentification
        | (entitlement|unique|machine|engine)id | durablename | [in]qn | (initiator|target|iscsi)name""",
    Kind.HEX: r"""
        (?<!h)mac(addr|address|addresses)? | [ugd]uids? | ww(n|nn|pn|id)s? | worldwidenames? | eui
        | sasaddress | fingerprint | thumbprint | associatednetworkaddresses""",
    Kind.HOST: r"""
        (host|domain|dns|dnsrac|server|common|alternative)names? | fqdn | (\.|search|dns)domains?
        | (ntp|dns|name|smtp|syslog|ldap|proxy|supplied|secure|\.)servers? | \.ntp | domaincontroller
        | (server|service|ip|ipv|origin|\.)address(es)? | (\.|server|host|client|remote|source|target)ip
        | gateway | destination | (receive|transmit)\.systemname""",
    Kind.USER: r"""
        (user|login|account)(name|id)s? | \.users? | remote(user|group) | createdby | \.owner | \.login
        | e?mail(address)? | (bind|base)dn | distinguishednames?""",
    Kind.SECRET: r"""
        pass(word|wd|phrase|code)(hash|salt)? | secret | token | communit(y|ies)(name|string)?s? | [a-z]keys?
        | key(string|tab) | (certificate|csr)(string)? | licensestring | httpheaders(\.[a-z]*)? | jsonbody
        | diagnosticdata | signedmeasurements""",
    Kind.PLACE: r"""
        (postaladdress|physicaladdress|contacts|subject|issuer)\.[a-z]+ | placement\.(rack|row|additionalinfo)
        | (datacenter|facility|building|room|aisle|rack|site|contact)name | phone(number)? | gpscoords
        | \.(datacenter|building|room|aisle|city|street|postalcode|contact|latitude|longitude)
        | (sys|snmp[a-z]*\.?)(location|contact)""",
}
_KINDS = {kind: re.compile(f"(?:{names})$", re.VERBOSE) for kind, names in _NAMES.items()}
_VERSION = re.compile(
    r"(?i:(version|revision|firmware|microcode)s?(string|number|info)?\d*|\.(fw|rev|ver))$|[a-z](FW|Fw|Rev|Ver)$"
    r"|Versions\.\w+$"
)
_TERM = re.compile(
    r"(Type|Units|PhysicalContext|Protocol|Manufacturer|Vendor|Model|Product|RoleId|MessageId|Severity|Version"
    r"|Status\.State|Health|@odata\.type|AllowableValues)$"
)
_PLACEHOLDER = re.compile(
    r"""(0x)?[0\W_]* | (0x)?[f\W_]+ | [x\W_]+ | \d | 0?123456789?0? | n/?a | none | null | unknown | undefined
    | (not|no)[ _-]?(available|applicable|specified|present|provided|set|installed|supported|dimm|asset\ ?tag)
    | unspecified | unavailable | empty | default(\ string)? | to\ be\ filled.* | (en|dis)abled | true | false
    | on | off | yes | no | auto | localhost(\.localdomain)? | [;\d]*;[;\d]{0,2}""",
    re.IGNORECASE | re.VERBOSE,
)


@dataclass(frozen=True)
class Property:
    """Where a value is. The elements of an array have the array's property."""

    name: str = ""
    parent: str = ""
    standard: bool = True
    """It is outside the blocks in which a vendor may use any text as a name."""

    def child(self, name: str, holder: dict[str, Any]) -> "Property":
        if name == "Value" and isinstance(label := holder.get("Name", holder.get("Key")), str):
            return Property(label[:100], self.name, standard=False)
        if name == "Info" and re.search("(?i)room|rack|cent|build|addr", str(holder.get("InfoFormat"))):
            return Property("SiteName", self.name)  # With any other format, it is a part's slot.
        return Property(name, self.name, self.standard and self.name not in ("Oem", "Attributes"))

    @property
    def kind(self) -> Kind | None:
        """The kind of identifier that its whole value is."""
        return _kind(self.parent, self.name)

    @property
    def is_version(self) -> bool:
        return self.kind is None and bool(_VERSION.search(f"{self.parent}.{self.name}"))

    @property
    def is_term(self) -> bool:
        """Its value is a word of Redfish, or of the product, and is the same on every such machine."""
        return self.kind is None and bool(_TERM.search(f"{self.parent}.{self.name}"))


@lru_cache(maxsize=4096)
def _kind(parent: str, name: str) -> Kind | None:
    if "@" in name:
        return None
    # Dell's attributes have names such as `Users.2.UserName`.
    dotted = re.sub(r"[^a-z.]", "", f"{parent[-50:]}.{name[-100:]}".lower())
    return next((kind for kind, names in _KINDS.items() if names.search(dotted)), None)


def is_placeholder(text: str) -> bool:
    """Whether firmware writes this where it has nothing to say."""
    return len(text) < 100 and bool(_PLACEHOLDER.fullmatch(text.strip()))


def values_in(node: Any, where: Property) -> Iterator[tuple[Property, Any]]:
    """Every object and plain value, at any depth."""
    if isinstance(node, list):
        for each in node:
            yield from values_in(each, where)
        return
    yield where, node
    if isinstance(node, dict):
        for name, value in node.items():
            yield from values_in(value, where.child(name, node))
