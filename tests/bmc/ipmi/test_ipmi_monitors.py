"""What the real check_ipmi_sensor and the real ipmi_exporter make of each fault."""

import json
import re
import subprocess
import tomllib
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, build_opener

import pytest

import faultwright_bmc
from faultwright.plugins.toml_referee.profile import read_referee
from faultwright.vertical import UNNAMED, Daemon, Disable, Freeze, Output, Set, Trip
from faultwright_bmc.ipmi.tier import IPMI
from faultwright_bmc.ipmi.verbs import Flap, PowerOff, Silence, Unplug, Warn
from faultwright_bmc.verbs.part import Absent, Health
from support.processes import wait_for
from support.programs import CHECK_IPMI_SENSOR, IPMI_SENSORS, require

PROFILE = Path(faultwright_bmc.__file__).parent / "monitors/check_ipmi_sensor.toml"


def described(each):
    return each.describe() if hasattr(each, "describe") else ""


@pytest.fixture
def check(session, tmp_path):
    """Gives the plug-in's exit code, and the subjects that the profile finds."""
    referee, program = read_referee(PROFILE), require(CHECK_IPMI_SENSOR)
    (home := tmp_path / "home").mkdir()

    def run(*further, **chosen):
        options = referee.options(**chosen)
        command = [program, *referee.check(session.endpoint(1), options, ()), *further]
        done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, env={"HOME": home})
        answer = referee.interpret(
            Output(done.returncode, done.stdout, done.stderr), options, session.nameable()
        )
        return done.returncode, [each.subject for each in answer.report.findings]

    return run


@pytest.mark.parametrize(
    "fault",
    [
        Trip(entity="CPU Temp"),
        Trip(entity="Fan 1"),
        Set(entity="12V Rail", to=14.52),
        Health(entity="PS1 Status"),
        Unplug(entity="PS2 Status"),
    ],
    ids=described,
)
def test_the_plugin_names_a_critical_sensor(session, inject, check, fault):
    inject(session, fault)
    assert check() == (2, [fault.entity])


def test_the_plugin_is_blind_to_warnings_and_to_what_has_gone(session, inject, check, tmp_path):
    inject(session, Warn(entity="CPU Temp"), Disable(entity="Fan 1"), Disable(entity="Inlet Temp"))
    inject(session, Absent(entity="PS1 Status"), PowerOff(entity="Host System"))
    assert check() == (0, [])
    assert check(fancount=2) == (1, [UNNAMED])
    assert check(nosel=False) == (1, [UNNAMED])
    assert check(nosel=False, verbose=True) == (1, ["CPU Temp"])
    (tmp_path / "states").write_text(
        "IPMI_Threshold_Sensor_At_Or_Above_Upper_Non_Critical_Threshold Warning\n"
    )
    assert check("--options=--sensor-state-config-file=states") == (1, ["CPU Temp"])
    assert list(tmp_path.rglob("sdr-cache-*127.0.0.1*"))
    assert list((tmp_path / "home").iterdir()) == []


def test_the_plugins_options_leave_sensors_out(session, inject, check):
    inject(session, Trip(entity="Fan 1"), Trip(entity="Fan 2"), Trip(entity="CPU Temp"))
    assert check(sensor_types="Fan,Voltage", exclude=4) == (2, ["Fan 2"])
    assert check(exclude_sensor_types="Fan") == (2, ["CPU Temp"])


def test_the_plugin_calls_a_silent_bmc_unknown(session, inject, check):
    inject(session, Silence(entity="BMC"))
    # With the log, it gives up before its request for power figures, whose timeout of 20 s is fixed.
    assert check(nosel=False, timeout=1100)[0] == 3


@pytest.mark.needs_server
def test_grade_takes_the_plugin_to_the_ipmi_tier(faultwright):
    require("ipmi_sim"), require(CHECK_IPMI_SENSOR)
    done = faultwright("grade", "check_ipmi_sensor", "--entity", "PS1 Status", "--json")
    run = json.loads(done.out)
    assert (done.returncode, run["gate"]["state"]) == (1, "passed"), done.err
    assert re.fullmatch(r"\d+\.\d+", run["provenance"]["referee_version"])
    assert {each["fault"]: each["result"] for each in run["scorecard"]["results"]} == {
        "health": "caught",
        "unplug": "caught",
        "absent": "missed",
        "disable": "missed",
    }


@pytest.fixture(scope="module")
def scrape(shared_session, tmp_path_factory):
    """Runs the exporter as the tier's file describes it. Gives the series of one step, less their `id`."""
    file, folder = tomllib.loads(IPMI.exporter.read_text()), tmp_path_factory.mktemp("exporter")
    endpoint = shared_session.endpoint(1)
    url = urlsplit(endpoint.address)
    values = {"listen": "127.0.0.1:0", "folder": folder, "host": url.hostname, "port": url.port}
    for name, text in file["files"].items():
        (folder / name).write_text(text.format(**values, **vars(endpoint.login)))
    command = [require("prometheus-ipmi-exporter"), *(each.format(**values) for each in file["arguments"])]
    environment = {name: each.format(**values) for name, each in file["environment"].items()}
    environment["PATH"] = str(Path(require(IPMI_SENSORS)).parent)
    with closing(Daemon(command, folder, environment)) as exporter:
        [port] = wait_for(exporter.listens_on, "the exporter's port")

        def series(step=0):
            shared_session.endpoint(1)
            shared_session.tick(step, 15)
            page = f"http://127.0.0.1:{port}{file['path'].format(**values)}"
            with build_opener(ProxyHandler({})).open(page, timeout=60) as reply:
                text = re.sub(r'id="\d+",|,type="[^"]*"', "", reply.read().decode())
            found = dict(re.findall(r"^ipmi_(.+) (\S+)$", text, re.MULTILINE))
            del found["scrape_duration_seconds"]
            return found

        yield series


@pytest.fixture(scope="module")
def healthy(shared_session, scrape):
    shared_session.restore(())
    return scrape()


def test_the_exporter_has_every_family_that_rules_read(healthy):
    assert {name.partition("{")[0] for name in healthy} >= {
        *(f"{each}_state" for each in ("temperature", "fan_speed", "voltage", "current", "power", "sensor")),
        *("fan_speed_rpm", "chassis_power_state", "sel_free_space_bytes"),
    }
    assert [value for name, value in healthy.items() if name.startswith("up{")] == ["1", "1", "1"]
    assert {value for name, value in healthy.items() if "_state{" in name} == {"0"}


def changes(healthy, now):
    changed = {name: now.get(name) for name in {*healthy, *now} if healthy.get(name) != now.get(name)}
    return {name: value for name, value in changed.items() if not name.startswith("sel_")}


@pytest.mark.parametrize(
    ("fault", "changed"),
    [
        (
            Trip(entity="CPU Temp"),
            {'temperature_celsius{name="CPU Temp"}': "104", 'temperature_state{name="CPU Temp"}': "2"},
        ),
        (Trip(entity="Fan 1"), {'fan_speed_rpm{name="Fan 1"}': "0", 'fan_speed_state{name="Fan 1"}': "2"}),
        (
            Set(entity="Total Power", to=968),
            {'power_watts{name="Total Power"}': "968", 'power_state{name="Total Power"}': "2"},
        ),
        (Health(entity="PS1 Status"), {'sensor_state{name="PS1 Status"}': "2"}),
        (Unplug(entity="PS2 Status"), {'sensor_state{name="PS2 Status"}': "2"}),
        (Warn(entity="Inlet Temp"), {'temperature_celsius{name="Inlet Temp"}': "43"}),
        (
            Disable(entity="Fan 2"),
            {'fan_speed_rpm{name="Fan 2"}': None, 'fan_speed_state{name="Fan 2"}': None},
        ),
        (Absent(entity="PS1 Status"), {}),
        (PowerOff(entity="Host System"), {"chassis_power_state": "0"}),
    ],
    ids=described,
)
def test_a_fault_changes_only_its_own_series(healthy, session, inject, scrape, fault, changed):
    inject(session, fault)
    assert changes(healthy, scrape()) == changed


def test_at_the_fifth_scrape_a_flapping_supply_is_good_and_a_frozen_fan_has_not_moved(
    healthy, session, inject, scrape
):
    inject(session, Flap(entity="PS1 Status"), Freeze(entity="Fan 1"))
    fourth, fifth = changes(healthy, scrape(3)), changes(healthy, scrape(4))
    assert fourth['sensor_state{name="PS1 Status"}'] == "2"
    assert [name for name in fifth if "PS1" in name or "Fan" in name] == ['fan_speed_rpm{name="Fan 2"}']


def test_a_host_that_gives_no_status_fails_one_collector(session, inject, scrape):
    inject(session, Disable(entity="Host System"))
    assert [name for name, value in scrape().items() if name.startswith("up{") and value == "0"] == [
        'up{collector="chassis"}'
    ]


def test_a_silent_bmc_leaves_only_collectors_that_are_down(session, inject, scrape):
    inject(session, Silence(entity="BMC"))
    assert scrape() == {f'up{{collector="{each}"}}': "0" for each in ("chassis", "ipmi", "sel")}
