"""Lab hosts, as a table or JSON lines, and the words for what they still have to finish."""

from faultwright.records.hosts import Host, LiveRun
from faultwright.wording import clip, listing
from faultwright_cli.output import terminal


def show_hosts(hosts: list[Host], *, as_json: bool) -> None:
    if as_json:
        terminal.out(*(host.model_dump_json(ensure_ascii=True) for host in hosts))
    elif hosts:
        terminal.table([("HOST", "STATE", "LAST SEEN", "VERSION", "RIGS", "RUNS", ""), *map(_row, hosts)])
        for host in hosts:
            if problem := host.inventory_problem:
                terminal.out("", f"Host {host.name} refused a reload, and has kept its earlier inventory:")
                terminal.out(*(f"  {line}" for line in problem.splitlines()))
    else:
        terminal.err("No lab hosts. Start one with `faultwright worker`, or name a service with --server")


def _row(host: Host) -> tuple[str, ...]:
    state, notes = "online" if host.online else "offline", []
    if drain := host.drained:
        state += ", draining" if host.runs or host.holds else ", drained"
        why = f": {clip(drain.reason, 200)}" if drain.reason else ""
        notes.append(f"drained by {drain.by} at {drain.at.astimezone():%Y-%m-%d %H:%M}{why}")
    if host.runs:
        notes.append(listing((f"run {run.id}{_brief_state(run)}" for run in host.runs), 3))
    if host.holds:
        notes.append(listing((f"{hold.rig} held by {hold.by}" for hold in host.holds), 3))
    seen = f"{host.last_seen.astimezone():%Y-%m-%d %H:%M:%S}"
    runs = str(len(host.runs)) if host.lists_its_work else "?"
    return host.name, state, seen, host.version, listing(host.rigs, 4) or "-", runs, "; ".join(notes)


def _brief_state(run: LiveRun) -> str:
    return " (waits for a person)" if run.question else " (paused)" if run.paused else ""


def unfinished_work(host: Host) -> list[str]:
    """One line for each thing that keeps the host from being idle, with any way to end it."""
    lines = [_waiting_for(run) for run in host.runs]
    lines += [f"Waiting for the hold of {hold.by} on rig {hold.rig}." for hold in host.holds]
    if host.runs and not host.online:
        lines.append(f"Host {host.name} is offline, so its runs cannot go on. Start its worker.")
    return lines


def _waiting_for(run: LiveRun) -> str:
    start = f"Waiting for run {run.id} ({clip(run.name, 60)}){f' on rig {run.rig}' if run.rig else ''}"
    if run.question:
        question = clip(run.question, 300).removesuffix(".")
        return f"{start}, which waits for a person: {question}. See: faultwright show {run.id}"
    if (pause := run.paused) and pause.held:
        return (
            f"{start}, which {pause.by} has paused until {pause.until.astimezone():%Y-%m-%d %H:%M}. "
            f"It outlasts a restart of the host. To let it finish: faultwright unpause {run.id}"
        )
    return f"{start}, which {pause.by} has asked to pause." if pause else f"{start}."
