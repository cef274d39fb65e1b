"""Mistakes in the keys of time, baselines, arms, the gate and sweeps."""

import pytest

from faultwright.scenario.sweep import Sweep

PHASES = "phases:\n  - expect: {referee: {exit: 0}}\n"


def phase(keys):
    return f"phases: [{{{keys}, expect: {{referee: {{exit: 0}}}}}}]"


@pytest.mark.parametrize(
    ("line", "pointed", "cause"),
    [
        ("sweep: {fault: remove}", "fault", "Did you mean 'faults'?"),
        ("sweep: {faults: [remvoe]}", "remvoe", "Did you mean 'remove'?"),
        ("sweep: {faults: [fail]}", "fail", "cannot aim"),
        ("sweep: {faults: [{drive: {values: [1]}}]}", "{drive", "injects only once"),
        ("sweep: {faults: remove, entities: BOW_TMP}", "BOW_TMP", "Did you mean 'BOW_TEMP'?"),
        ("sweep: {faults: remove, exclude: '*'}", "'*'", "excludes every entity"),
        ("sweep: {faults: remove, known_misses: spar}", "spar", "Did you mean 'spare'?"),
        ("sweep: {faults: remove, minimum: 90}", "90", "like 90%"),
        ("arms: [coverage, detcet]", "detcet", "Did you mean 'detect'?"),
        ("arms: {old: coverage, new: detcet}", "detcet", "Did you mean 'detect'?"),
        ("arms: {old: {exectuable: x}}", "exectuable", "Did you mean 'executable'?"),
        ("arms: [coverage, coverage]", "arms", "Give each a 'name'"),
        ("gate: {falut: {}}", "falut", "Did you mean 'fault'?"),
        ("gate: {fault: {remove: spar}}", "spar", "Did you mean 'spare'?"),
        ("gate: {fault: {undo: last}}", "undo", "cannot make an anchor"),
        ("repeat: 3", "repeat", "belongs under a phase"),
        ("baseline: last-passed", "baseline", "run --baseline last-passed"),
        ("sweep: {faults: [remove], gate: false}", "gate", "beside 'sweep'"),
        (phase("within: 3"), "within", "belongs under 'expect: referee'"),
        ("phases: [{expect: {referee: {exit: 0, window: 3}}}]", "window", "belongs under the phase"),
        ("phases: [{expect: {referee: {exit: 0, within: 30s}}}]", "within", "counts captures"),
        ("window: al", "al", "or 'all'"),
        (phase("interval: 5s"), "interval", "needs 'captures' or 'duration'"),
        (phase("duration: 5s, interval: 1m"), "interval", "longer than 'duration'"),
        (phase("wait: soon"), "soon", "not a duration"),
        ("phases: [{captures: 2, expect: {referee: {exit: 0, within: 3}}}]", "3", "only 2 captures"),
        ("phases: [{expect: {within: 3, referee: {exit: 0}}}]", "within", "belongs under 'referee'"),
        ("phases: [{expect: {referee: {exit: 1, only: true}}}]", "only", "belongs under 'findings'"),
        (
            "phases: [{action: {remove: spare}, expect: {audit: {exit: 0, baseline: on}}}]",
            "",
            "a healthy phase",
        ),
    ],
)
def test_a_mistake_is_refused_at_its_place(write, refusal, line, pointed, cause):
    whole = line.startswith(("sweep", "phases"))
    error = refusal(write(swap={PHASES: line + "\n" + ("" if whole else PHASES)}, native=True))
    assert cause in str(error)
    assert error.line == 6 and line[error.column - 1 :].startswith(pointed), error


@pytest.mark.parametrize(
    ("keys", "captures", "interval"),
    [("duration: 8h, interval: 1m", 481, 60), ("duration: 1m, captures: 3", 3, 30)],
)
def test_a_duration_has_a_capture_at_each_end(write, read, keys, captures, interval):
    [planned] = read(write(swap={PHASES: phase(keys)}, native=True)).phases
    assert (planned.captures, planned.interval) == (captures, interval)


def test_only_the_native_format_bounds_the_window(write, read):
    assert [read(write(native=native)).phases[0].window for native in (True, False)] == [100, 1_000_000]


def test_a_sample_depends_on_its_seed_and_not_on_order():
    def drawn(seed, names):
        return Sweep(faults="remove", sample=5, seed=seed).sampled(names)

    names = [f"FAN{number}" for number in range(50)]
    assert len(drawn("1", names)) == 5
    assert drawn("1", names) == drawn("1", names[::-1]) != drawn("2", names)
