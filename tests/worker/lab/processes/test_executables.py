import sys
from dataclasses import replace

from faultwright.plugins.catalog import Catalog
from faultwright_worker.lab.processes import executables
from support import roll_call
from support.walker import Walk


def test_a_run_records_a_new_version_although_the_executable_is_the_same(host, tmp_path, monkeypatch):
    file = tmp_path / "version"
    printing = ["-IS", "-c", f"print(open({str(file)!r}).read())"]
    referee = replace(roll_call.vertical.referees[0], executable=sys.executable, version_arguments=printing)
    catalog = Catalog.of(replace(roll_call.vertical, referees=[referee]))
    host = replace(host, catalog=catalog, executables=executables.Executables())
    recorded = []
    for version, shared_for in (("1", 3600), ("2", 3600), ("3", 0)):
        file.write_text(version)
        monkeypatch.setattr(executables, "_RECENT_SECONDS", shared_for)
        run = Walk.of(host, roll_call.scenario(roll_call.CLEAN), roll_call.FILES).finish()
        recorded.append((run.outcome, run.provenance.referee_version))
    assert recorded == [("passed", "1"), ("passed", "1"), ("passed", "3")]
