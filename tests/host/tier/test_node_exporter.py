"""What the real node_exporter gives for each kind of fault."""

import re
import time
import tomllib
from contextlib import closing
from http.client import HTTPConnection

import pytest

from faultwright.vertical import Context, Daemon, Freeze, Remove, Set, Trip
from faultwright_host.tier import verbs
from faultwright_host.tier.session import HOST, HostSession, HostSetup
from support import programs

pytestmark = pytest.mark.xdist_group(__name__)

ARGUMENTS = tomllib.loads(HOST.exporter.read_text())["arguments"]


class Scraper:
    """It keeps one exporter running, until the session gives another address."""

    def __init__(self, folder):
        self.session = HostSession(HostSetup(), Context(folder))
        self._folder, self._address, self._daemon = folder, None, None

    def capture(self, steps=(0, 4), seconds=15):
        """Each series' values, under a name such as `hwmon_fan_rpm chip=a sensor=b`."""
        if (address := self.session.endpoint(1).address) != self._address:
            self._start(address)
        series = {}
        for step in steps:
            self.session.tick(step, seconds)
            with closing(HTTPConnection("127.0.0.1", self._port, timeout=120)) as connection:
                connection.request("GET", "/metrics")
                text = connection.getresponse().read().decode()
            for name, value in re.findall(
                r"^node_(?!scrape_collector_duration)(.*) (\S+)$", text, re.MULTILINE
            ):
                series.setdefault(re.sub("[{,]", " ", name).replace('"', "").rstrip("}"), []).append(
                    float(value)
                )
        return series

    def close(self):
        if self._daemon:
            self._daemon.close()

    def _start(self, address):
        self.close()
        arguments = [each.format(listen="127.0.0.1:0", address=address) for each in ARGUMENTS]
        self._daemon = Daemon([programs.require("prometheus-node-exporter"), *arguments], self._folder)
        while not (ports := self._daemon.listens_on()):
            assert self._daemon.status() is None, self._daemon.last_words()
            time.sleep(0.02)
        self._address, [self._port] = address, ports


@pytest.fixture(scope="module")
def shared(needs_server, tmp_path_factory):
    with closing(Scraper(tmp_path_factory.mktemp("host"))) as scraper:
        yield scraper, scraper.capture()


@pytest.fixture
def scraper(shared):
    shared[0].session.restore(())
    return shared[0]


@pytest.fixture
def healthy(shared):
    return shared[1]


def last(value):
    return lambda values: values[-1] == pytest.approx(value, rel=0.03)


def rate(value):
    return lambda values: (values[-1] - values[0]) / 60 == pytest.approx(value, rel=0.001)


def still(values):
    return len(set(values)) == 1


def gone(values):
    return values is None


CPU0, PCH = "chip=platform_coretemp_0 sensor=temp1", "chip=thermal_thermal_zone0 sensor=temp"
FAN, RAIL = "chip=i2c_0_0_002e sensor=fan1", "chip=i2c_0_0_002e sensor=in4"
MIRRORS, WAITING = "disk_.* device=sd[ab]", "cpu_seconds.*mode=(idle|iowait)|pressure_io|procs_blocked"
FAILOVER = (
    "network_.* device=eth0|network_.*(bytes|packets)_total device=eth1|network_speed_bytes device=bond0"
)
CASES = [
    # The fault, what some series show, and a pattern for the only other series that may change.
    (
        Trip(entity="CPU0 temp"),
        {f"hwmon_temp_celsius {CPU0}": last(101), f"hwmon_temp_crit_alarm_celsius {CPU0}": last(0.001)},
        "cpu_.*_throttles_total .*package=0",
    ),
    (verbs.Overheat(entity="CPU0 temp"), {f"hwmon_temp_celsius {CPU0}": last(90)}, None),
    (
        verbs.Overheat(entity="chipset temp"),
        {f"hwmon_temp_celsius {PCH}1": last(110), f"hwmon_temp_max_celsius {PCH}1": gone},
        f"hwmon_temp_celsius {PCH}0|thermal_zone_temp",
    ),
    (Trip(entity="front fan"), {f"hwmon_fan_rpm {FAN}": last(0), f"hwmon_fan_alarm {FAN}": last(1)}, None),
    (Trip(entity="12V rail"), {f"hwmon_in_volts {RAIL}": last(9), f"hwmon_in_alarm {RAIL}": last(1)}, None),
    (Set(entity="CPU0 temp", to=110), {f"hwmon_temp_celsius {CPU0}": last(110)}, None),
    (Set(entity="12V rail", to=14.52), {f"hwmon_in_volts {RAIL}": last(14.52)}, None),
    (Freeze(entity="front fan"), {f"hwmon_fan_rpm {FAN}": still}, None),
    (verbs.Unreadable(entity="12V rail"), {f"hwmon_in_volts {RAIL}": gone}, None),
    (Remove(entity="front fan"), {f"hwmon_fan_rpm {FAN}": gone}, f"hwmon_fan_.* {FAN}"),
    (Remove(entity="CPU0 temp"), {f"hwmon_temp_celsius {CPU0}": gone}, "hwmon_.*platform_coretemp_0"),
    (
        verbs.CorrectableErrors(entity="mc0"),
        {"edac_correctable_errors_total controller=0": rate(0.2)},
        "edac_csrow_correctable_errors_total controller=0 csrow=0",
    ),
    (
        verbs.UncorrectableErrors(entity="mc1", count=2),
        {"edac_uncorrectable_errors_total controller=1": last(2)},
        "edac_csrow_uncorrectable_errors_total controller=1 csrow=0",
    ),
    (Remove(entity="mc1"), {"edac_correctable_errors_total controller=1": gone}, "edac_.* controller=1"),
    (
        verbs.TakeDown(entity="sda1"),
        {
            "md_disks device=md0 state=active": last(1),
            "md_disks device=md0 state=failed": last(1),
            "disk_writes_completed_total device=sda": still,
        },
        MIRRORS,
    ),
    (
        Remove(entity="sda1"),
        {"md_disks device=md0 state=active": last(1), "disk_io_now device=sda": gone},
        MIRRORS,
    ),
    (
        verbs.Rebuild(entity="sdb1"),
        {"md_state device=md0 state=recovering": last(1), "md_disks device=md0 state=active": last(1)},
        f"{MIRRORS}|md_blocks_synced|md_state device=md0 state=active",
    ),
    (
        verbs.TakeDown(entity="md0"),
        {"md_state device=md0 state=inactive": last(1), "md_disks_required device=md0": last(0)},
        f"{MIRRORS}|.* device=md0",
    ),
    (Remove(entity="md0"), {"md_disks_required device=md0": gone}, f"{MIRRORS}|.* device=md0"),
    (
        verbs.SlowDown(entity="nvme0n1"),
        {"disk_read_time_seconds_total device=nvme0n1": rate(80 * 0.25)},
        f"disk_.*time.* device=nvme0n1|{WAITING}",
    ),
    (
        verbs.Saturate(entity="nvme0n1"),
        {"disk_io_time_seconds_total device=nvme0n1": rate(0.98)},
        f"disk_.* device=nvme0n1|{WAITING}",
    ),
    (Remove(entity="nvme0n1"), {"disk_io_now device=nvme0n1": gone}, "disk_.* device=nvme0n1"),
    (
        verbs.TakeDown(entity="eth0"),
        {"bonding_active master=bond0": last(1), "network_up device=eth0": last(0)},
        FAILOVER,
    ),
    (
        Remove(entity="eth0"),
        {
            "bonding_active master=bond0": last(1),
            "bonding_slaves master=bond0": last(1),
            "network_up device=eth0": gone,
        },
        FAILOVER,
    ),
    (
        verbs.Bounce(entity="eth1"),
        {"network_carrier_changes_total device=eth1": rate(8 / 60)},
        "network_carrier_(up|down)_changes_total device=eth1",
    ),
    (
        verbs.ReceiveErrors(entity="eth0"),
        {"network_receive_errs_total device=eth0": rate(1000)},
        "network_receive_(errs|frame)_total device=(eth0|bond0)",
    ),
    (
        verbs.TransmitErrors(entity="eth1", share=0.5),
        {"network_transmit_errs_total device=eth1": rate(10_000)},
        "network_transmit_(errs|carrier)_total device=(eth1|bond0)",
    ),
    (
        verbs.Saturate(entity="eth0"),
        {"network_receive_bytes_total device=eth0": rate(0.98 * 1.25e9)},
        "network_.*(bytes|packets)_total device=(eth0|bond0)",
    ),
    (
        verbs.SlowDown(entity="eth0"),
        {"network_speed_bytes device=eth0": last(1.25e8), "network_speed_bytes device=bond0": last(1.375e9)},
        None,
    ),
    (
        verbs.Saturate(entity="processors"),
        {"cpu_seconds_total cpu=3 mode=user": rate(0.89), "load1": last(11.6)},
        "cpu_seconds.*mode=(user|idle|iowait)|load|procs_running|pressure_cpu|schedstat_waiting",
    ),
    (
        verbs.Exhaust(entity="memory"),
        {"memory_MemAvailable_bytes": last(0.02 * 65_536_000 * 1024)},
        "memory_(?!MemTotal|Swap)",
    ),
    (verbs.Thrash(entity="memory"), {"vmstat_pgmajfault": rate(2500)}, "vmstat_p|pressure_memory"),
    (verbs.OomKill(entity="memory"), {"vmstat_oom_kill": last(1)}, None),
    (verbs.Exhaust(entity="swap", to=0.75), {"memory_SwapFree_bytes": last(2**31)}, None),
    (verbs.Exhaust(entity="conntrack table"), {"nf_conntrack_entries": last(0.98 * 2**18)}, None),
    (verbs.Exhaust(entity="file table"), {"filefd_allocated": last(0.98 * 2**20)}, None),
    (
        verbs.Unreadable(entity="hwmon collector"),
        {"scrape_collector_success collector=hwmon": last(0)},
        "hwmon_",
    ),
    (
        verbs.Unreadable(entity="mdadm collector"),
        {"scrape_collector_success collector=mdadm": last(0)},
        "md_",
    ),
]


@pytest.mark.parametrize(("fault", "shown", "others"), CASES, ids=[each[0].describe() for each in CASES])
def test_a_fault_changes_its_own_series_and_no_others(scraper, healthy, fault, shown, others):
    fault.apply(scraper.session, fault.remember(scraper.session))
    faulted = scraper.capture()
    assert {name: faulted.get(name) for name, holds in shown.items() if not holds(faulted.get(name))} == {}
    changed = {name for name in healthy | faulted if healthy.get(name) != faulted.get(name)}
    assert changed & shown.keys()
    assert [name for name in changed - shown.keys() if not (others and re.match(others, name))] == []


def test_every_collector_succeeds_on_the_healthy_server(healthy):
    named = re.findall(r"^--collector\.(\w+)$", "\n".join(ARGUMENTS), re.MULTILINE)
    succeeded = {
        name: values for name, values in healthy.items() if name.startswith("scrape_collector_success")
    }
    assert succeeded == {f"scrape_collector_success collector={name}": [1, 1] for name in named}


def test_no_device_of_the_real_machine_is_scraped(healthy):
    devices = {device for name in healthy for device in re.findall(r" device=(\S+)", name)}
    assert devices == {"lo", "eth0", "eth1", "bond0", "nvme0n1", "sda", "sdb", "md0"}
    assert healthy["network_receive_packets_total device=eth0"] == [20_000_300_000, 20_001_500_000]


def test_no_temperature_has_an_alarm_that_the_exporter_leaves_unscaled(healthy):
    assert [name for name in healthy if name.startswith("hwmon_temp_alarm")] == []


def test_each_alias_is_the_value_of_a_label(scraper, healthy):
    aliases = [alias for each in scraper.session.entities() for alias in each.aliases]
    assert len(set(aliases)) == len(aliases) > 0
    assert [each for each in aliases if not any(f"={each} " in f"{name} " for name in healthy)] == []


@pytest.mark.parametrize(("busy", "seconds"), [(1, 15), (0.98, 15), (0.5, 15), (None, 1)])
def test_the_exporter_keeps_no_cpu_times_from_an_earlier_capture(scraper, healthy, busy, seconds):
    if busy:
        verbs.Saturate(entity="processors", to=busy).apply(scraper.session, None)
    scraper.capture(seconds=seconds)
    scraper.session.restore(())
    assert scraper.capture() == healthy


def test_the_exporter_is_not_restarted_between_ordinary_captures(scraper):
    address = scraper.session.endpoint(1).address
    scraper.capture()
    assert scraper.session.endpoint(2).address == address
