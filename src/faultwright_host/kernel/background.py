"""Files that no fault changes. They are here so that a rule which reads them finds its series."""

from faultwright_host.kernel.processors import CPUS
from faultwright_host.kernel.state import State
from faultwright_host.kernel.tree import Files, attributes

_SNMP = {
    "Ip": {"InReceives": 40_000, "InDiscards": 0, "OutRequests": 40_000},
    "Icmp": {"InMsgs": 1, "InErrors": 0, "OutMsgs": 1},
    "Tcp": {
        "ActiveOpens": 20,
        "PassiveOpens": 150,
        "InSegs": 39_000,
        "OutSegs": 39_000,
        "RetransSegs": 4,
        "InErrs": 0,
        "OutRsts": 2,
    },
    "Udp": {
        "InDatagrams": 900,
        "NoPorts": 0,
        "InErrors": 0,
        "OutDatagrams": 900,
        "RcvbufErrors": 0,
        "SndbufErrors": 0,
    },
}
_NETSTAT = {
    "TcpExt": {
        "SyncookiesSent": 0,
        "SyncookiesRecv": 0,
        "SyncookiesFailed": 0,
        "ListenOverflows": 0,
        "ListenDrops": 0,
        "TCPTimeouts": 1,
        "TCPSynRetrans": 0,
    },
    "IpExt": {"InOctets": 39_000_000, "OutOctets": 39_000_000},
}
"""How fast each counter rises, in a second."""
_ESTABLISHED = 310
_FIXED: Files = {
    "etc/os-release": 'NAME="Linux"\nID=linux\nPRETTY_NAME="Linux"\nVERSION_ID="1"\n',
    "proc/net/sockstat": (
        f"sockets: used 540\nTCP: inuse {_ESTABLISHED + 12} orphan 0 tw 90 alloc 330 mem 0\n"
        "UDP: inuse 0 mem 0\nRAW: inuse 0\nFRAG: inuse 0 memory 0\n"
    ),
    "proc/net/udp": (
        "   sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout inode "
        "ref pointer drops\n"
    ),
    **attributes("proc/sys/kernel/random", entropy_avail=256, poolsize=256),
    **attributes("sys/class/dmi/id", sys_vendor="Faultwright", product_name="host", bios_version="1.0"),
}


def files(state: State) -> Files:
    processed = state.steady(1000) % 2**32
    softnet = ([processed, *[0] * 11, each] for each in CPUS)
    return {
        **_FIXED,
        "proc/net/snmp": _table(state, _SNMP, {"Ip": {"Forwarding": 2}, "Tcp": {"CurrEstab": _ESTABLISHED}}),
        "proc/net/netstat": _table(state, _NETSTAT, {}),
        "proc/net/softnet_stat": "".join(" ".join(f"{each:08x}" for each in row) + "\n" for row in softnet),
    }


def _table(state: State, rates: dict[str, dict[str, int]], gauges: dict[str, dict[str, int]]) -> str:
    lines = []
    for protocol, counters in rates.items():
        values = gauges.get(protocol, {}) | {name: state.steady(rate) for name, rate in counters.items()}
        lines += [f"{protocol}: {' '.join(values)}\n", f"{protocol}: {' '.join(map(str, values.values()))}\n"]
    return "".join(lines)
