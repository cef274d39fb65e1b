from faultwright.testing import TierContract
from faultwright.vertical import Freeze, Remove, Set, Trip
from faultwright_host.tier import verbs
from faultwright_host.tier.session import HOST


class TestHost(TierContract):
    tier = HOST
    faults = [
        *(Trip(entity=name) for name in ("CPU0 temp", "front fan", "12V rail")),
        Set(entity="3.3V rail", to=3.9),
        Freeze(entity="rear fan"),
        *(verbs.Overheat(entity=name) for name in ("CPU1 temp", "chipset temp")),
        *(verbs.Unreadable(entity=name) for name in ("chipset temp", "hwmon collector", "mdadm collector")),
        *(Remove(entity=name) for name in ("CPU0 temp", "mc1", "md0", "sda1", "nvme0n1", "eth0")),
        verbs.CorrectableErrors(entity="mc0"),
        verbs.UncorrectableErrors(entity="mc1"),
        *(verbs.TakeDown(entity=name) for name in ("sdb1", "md0", "eth1", "node_exporter")),
        verbs.Rebuild(entity="sda1"),
        verbs.Bounce(entity="eth0"),
        verbs.ReceiveErrors(entity="eth0"),
        verbs.TransmitErrors(entity="eth1"),
        *(verbs.Saturate(entity=name) for name in ("processors", "nvme0n1", "eth0")),
        *(verbs.SlowDown(entity=name) for name in ("nvme0n1", "eth0")),
        *(verbs.Exhaust(entity=name) for name in ("memory", "swap", "conntrack table", "file table")),
        verbs.Thrash(entity="memory"),
        verbs.OomKill(entity="memory"),
    ]
