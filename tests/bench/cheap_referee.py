"""A plug-in whose referee costs almost nothing, so that the harness is what is measured."""

from faultwright.vertical import Mode, NoOptions, Referee, Report, Vertical


class Cheap(Referee):
    def capture(self, endpoint, out):
        # The time makes each capture new evidence, as a real one is.
        return ["-c", '{ cat "$1"; date +%s%N; } > "$2"', "sh", endpoint.address, str(out)]

    def judge(self, case):
        return [["-c", 'grep -l probe "$@"', "sh", *map(str, case.captures)]]

    def read(self, case, outputs):
        return Report(checked=len(outputs[0].stdout.splitlines()))


_CHEAP = Cheap(
    name="cheap", executable="sh", modes={"only": Mode()}, options=NoOptions, configs_are_paths=False
)
vertical = Vertical(name="cheap", version="1", referees=[_CHEAP])
