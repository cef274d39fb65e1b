"""The command that makes a mockup of live equipment."""

import signal
from pathlib import Path
from typing import Annotated

import typer

from faultwright_cli.options import Cafile, Finished, Insecure, PasswordEnv, PinSha256, Username, live_target
from faultwright_cli.signals import interrupts

app = typer.Typer()


@app.command()
def record(
    context: typer.Context,
    target: Annotated[str, typer.Option(metavar="URL", help="Live equipment, which is only read.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")],
    username: Username = None,
    password_env: PasswordEnv = None,
    insecure: Insecure = False,
    cafile: Cafile = None,
    pin_sha256: PinSha256 = None,
    vertical: Annotated[
        str | None, typer.Option(metavar="NAME", help="Which one records, if several can.")
    ] = None,
) -> None:
    """Read live equipment into a mockup, with serial numbers, addresses and accounts replaced.

    Exits 2 if errors or limits left parts out. What was read is then in DIR/incomplete.
    """
    from faultwright_cli.actions.record import record_into
    from faultwright_cli.actions.vertical_hook import find_hook

    live = live_target(target, username, password_env, insecure, cafile, pin_sha256)
    assert live
    advice = "`faultwright list` shows those loaded"
    recorder = find_hook(context.obj.catalog(), lambda each: each.record, vertical, "mockups", advice)
    if signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:  # A closed terminal must not leave a login open.
        signal.signal(signal.SIGHUP, interrupts.handle)
    raise Finished(record_into(out, recorder, live))
