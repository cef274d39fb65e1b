import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

from faultwright.vertical import Case, Context, Output
from faultwright_bmc.audit.profile import SENSOR_AUDIT
from faultwright_bmc.tiers.mock import MOCK
from support import forked


class Audit:
    """Runs the real referee with the profile's commands."""

    def __init__(self, folder):
        self.folder, self.numbers, self.environment = folder, count(1), {"TMPDIR": str(folder)}

    def run(self, arguments):
        """With any further variable, the referee is started afresh, so that Python reads it too."""
        if self.environment.keys() == {"TMPDIR"}:
            ended = forked.run(forked.SENSOR_AUDIT, arguments, env=self.environment, cwd=self.folder)
            return Output(ended.returncode, ended.out, ended.err)
        command = [Path(sys.executable).with_name(SENSOR_AUDIT.executable), *arguments]
        done = subprocess.run(command, capture_output=True, text=True, cwd=self.folder, env=self.environment)
        return Output(done.returncode, done.stdout, done.stderr)

    def capture(self, session):
        number = next(self.numbers)
        out = self.folder / f"walk-{number}.json"
        assert self.run(SENSOR_AUDIT.capture(session.endpoint(number), out)).exit_code in (0, 2)
        return out

    def case(self, mode, config, captures, **options):
        folder = self.folder / f"case-{next(self.numbers)}"
        folder.mkdir()
        return Case(mode, SENSOR_AUDIT.options(**options), (str(config),), tuple(captures), folder)

    def judge(self, mode, config, captures, **options):
        case = self.case(mode, config, captures, **options)
        outputs = [self.run(arguments) for arguments in SENSOR_AUDIT.judge(case)]
        return outputs[0].exit_code, SENSOR_AUDIT.read(case, outputs)


@pytest.fixture
def audit(tmp_path):
    return Audit(tmp_path)


@pytest.fixture
def mock(tmp_path):
    """Opens sessions; by default with the sensors of the bundled board."""
    sessions = []
    healthy = [
        {"name": "INLET_TEMP", "reading": 24, "upper_critical": 55},
        {"name": "FAN0", "reading": 6400, "units": "RPM", "lower_critical": 1200},
        {"name": "P12V", "reading": 12, "units": "V", "upper_critical": 13, "lower_critical": 11},
    ]

    def open_session(entities=healthy, config=None, **setup):
        board = {"from_config": True} if config else {"entities": entities}
        context = Context(tmp_path, (config,) if config else ())
        sessions.append(MOCK.session(MOCK.setup(**board, **setup), context))
        return sessions[-1]

    yield open_session
    for session in sessions:
        session.close()
