"""Real shells say what each file means."""

import random
import shutil
import subprocess

import pytest

from faultwright.config.assignments import read_assignments
from faultwright.syntax.encoding import ScenarioError

ENVIRONMENT = {"HOME": "/home/a b", "SET": "x *'y", "EMPTY": ""}
NAMES = ("A", "b", "LONG_NAME")
PIECES = (
    *("hush", "hush", "hush", "é", "/", ":", "=", "#", "*", "?", "[", "!", "%", "-", "{x,y}", "}", "\u00a0"),
    *(
        "'",
        '"',
        "''",
        '""',
        "' $SET\\'",
        '"a $SET"',
        '"\\$\\a\\\\\\""',
        "'\n'",
        '"\\\n"',
        "\\",
        "\\ ",
        "\\\n",
    ),
    *("$", "$SET", "${SET}", "$EMPTY", "$A", "$hush", "${hush:-$SET/d}", "${SET:-d}", "${EMPTY:-a b}", "${"),
    *("~", "~/", ":~", "~root", "~hush", "~+", "$$", "$'", "$(echo)", "`echo`", " ", " #", ";", "\t", "\n"),
)


def random_file(rng):
    lines = []
    for _ in range(rng.randint(1, 2)):
        start = rng.choice(["", "", "", "export ", "  ", "# it's \\\n"]) + rng.choice(NAMES)
        sign = rng.choices(["=", " = ", "= ", ": ", "+="], [30, 1, 1, 1, 1])[0]
        lines.append(start + sign + "".join(rng.choices(PIECES, k=rng.randint(0, 4))))
    return "\n".join(lines) + rng.choice(["\n", "\n", ""])


def values(text):
    return {each.name: each.value for each in read_assignments(text, "s.env", ENVIRONMENT)}


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_a_file_is_read_as_the_shell_reads_it_or_refused_with_its_place(shell, tmp_path):
    rng, accepted, refusals = random.Random(12), {}, []
    for text in (random_file(rng) for _ in range(4000)):
        try:
            accepted[text] = [values(text).get(name, "unset") for name in NAMES]
        except ScenarioError as error:
            refusals.append((error, text))
    for error, text in refusals:
        assert 1 <= error.line <= text.count("\n") + 1
        assert "hush" not in str(error)
    assert min(len(accepted), len(refusals)) > 1000

    shown = " ".join(f'"${{{name}-unset}}"' for name in NAMES)
    script = ""
    for number, text in enumerate(accepted):
        (tmp_path / str(number)).write_bytes(text.encode())
        script += f"unset {' '.join(NAMES)}; . ./{number}; printf '%s\\0' {shown}\n"
    done = subprocess.run(
        [shutil.which(shell)], input=script.encode(), env=ENVIRONMENT, cwd=tmp_path, capture_output=True
    )
    assert done.stderr == b""
    theirs = iter(done.stdout.decode().split("\0"))
    for text, ours in accepted.items():
        assert ours == [next(theirs) for _ in NAMES], text


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("'ab${cd}ef'", "ab${cd}ef"),
        ("$HOME/state  # Mine", "/home/a b/state"),
        ("~/a:~/b", "/home/a b/a:/home/a b/b"),
        ("${XDG_STATE_HOME:-$HOME/.local}/x", "/home/a b/.local/x"),
        ('"say \\"no\\""', 'say "no"'),
        ("pass#word$", "pass#word$"),
        ("'-----BEGIN KEY-----\nbm8=\n-----END KEY-----'", "-----BEGIN KEY-----\nbm8=\n-----END KEY-----"),
    ],
)
def test_ordinary_values_are_accepted(written, value):
    assert values(f"export A={written}\n") == {"A": value}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("A=1\nB = 2", "2:2: this is not NAME=value"),
        ("A=two words", "1:6: A: a shell ends the value at this space"),
        ("A=x?y=1&z=2", "1:8: A: a shell takes the character here for an operator"),
        ("A=pa$sword", "1:5: A: the variable named here is not set"),
        ("A=$(cat key)", "1:3: A: a command is not run here"),
        ('A="1\nLONG_NAME=2\nB=3"', "1:3: A: this quote is not closed"),
        ("A='\0'", "1:4: no variable can hold a NUL"),
    ],
)
def test_what_a_shell_would_run_or_lose_is_refused(text, message):
    with pytest.raises(ScenarioError, match=f"^s.env:{message}"):
        values(text)
