"""Every page of the manual: its links lead somewhere, its examples load, and what it names exists."""

import re
import shlex
import shutil
from pathlib import PurePosixPath

import pytest
from typer.main import get_command

from faultwright.plugins.catalog import Catalog
from faultwright.plugins.toml_referee.profile import read_vertical
from faultwright.records import event_types
from faultwright_cli.main import app
from faultwright_host.prometheus.scraping.description import Description
from faultwright_worker.lab.host.inventory import Inventory
from support.processes import ROOT

PAGES = {
    path: path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
}
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
CLI = get_command(app)
FOLDERS = ("api", "deploy", "docs", "examples", "migrations", "src", "tests", "workers")

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda path: path.stem)


def prose(page):
    return FENCE.sub("", PAGES[page])


def spans(page):
    return [" ".join(each.split()) for each in re.findall(r"`([^`]+)`", prose(page))]


def blocks(page, *languages):
    return [text for language, text in FENCE.findall(PAGES[page]) if language in languages]


def shell_lines(page):
    return "".join(blocks(page, "sh", "console")).replace("\\\n", " ").splitlines()


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def links(page):
    return [each for each in re.findall(r"\]\(([^)\s]+)\)", prose(page)) if "://" not in each]


def options(command):
    own = {name: each for each in command.params for name in (*each.opts, *each.secondary_opts)}
    return {"--help": None, **{name: each for name, each in own.items() if name.startswith("-")}}


def commands(group=CLI):
    for name, command in getattr(group, "commands", {}).items():
        yield name, command
        yield from commands(command)


def unknown_in(words, command=CLI):
    """The first of the words after `faultwright` that is no command or flag at its place."""
    words = iter(words)
    for word in words:
        if word == "--":
            break
        if word.startswith("-") and word != "-":
            if (flag := word.partition("=")[0]) not in options(command):
                return flag
            if flag == word and not getattr(options(command)[flag], "is_flag", True):
                next(words, None)
        elif hasattr(command, "commands") and not word.isupper():
            if word not in command.commands:
                return word
            command = command.commands[word]
    return None


@every_page
def test_links_and_their_anchors_resolve(page):
    def resolves(link):
        path, _, anchor = link.partition("#")
        target = (page.parent / path).resolve() if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    assert [link for link in links(page) if not resolves(link)] == []


def test_the_readme_lists_every_page_once():
    table = PAGES[ROOT / "README.md"].partition("## Documentation")[2]
    listed = [ROOT / each for each in re.findall(r"\| \[.*?\]\((.*?)\)", table)]
    assert sorted(listed) == sorted(ROOT.glob("docs/**/*.md"))


@every_page
def test_command_lines_use_commands_and_flags_that_exist(page):
    start = r"(?:^|^\$ |\$\(|&& |=\S+ |exec -T service )faultwright ([^|&>#)']*)"
    calls = [call for line in spans(page) + shell_lines(page) for call in re.findall(start, line)]
    assert {call: word for call in calls if (word := unknown_in(shlex.split(call)))} == {}


@pytest.mark.parametrize(
    ("line", "unknown"),
    [
        ("rnu a", "rnu"),
        ("run --htlm a", "--htlm"),
        ("--plugin run rigs hodl", "hodl"),
        ("list --json", "--json"),
    ],
)
def test_a_misspelt_command_line_would_be_noticed(line, unknown):
    assert unknown_in(line.split()) == unknown


@every_page
def test_flags_that_stand_alone_exist(page):
    ours = {flag for _, command in [("", CLI), *commands()] for flag in options(command)}
    named = {flag for span in spans(page) if span.startswith("--") for flag in re.findall(r"--[\w-]+", span)}
    the_referees = {
        "referees": {"--fan", "--detailed"},
    }
    assert named - ours - the_referees.get(page.stem, set()) == set()


def test_the_command_line_page_has_every_command_and_every_option_of_run():
    words = {word for span in spans(ROOT / "docs/reference/cli.md") for word in span.split()}
    assert {name for name, _ in commands()} - words == set()
    assert {flag for flag in options(CLI.commands["run"]) if flag.startswith("--")} - words <= {"--help"}


def test_the_api_page_lists_every_event_type_with_its_keys():
    section = PAGES[ROOT / "docs/reference/api.md"].partition("\n## Events")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| `(\w+)` \| [^|]+ \|([^|]*)\|$", section, re.MULTILINE)
    documented = [(name, sorted(re.findall(r"`(\w+)`", keys))) for name, keys in rows]
    defined = [
        (each.type, sorted(each.model_fields.keys() - {"key", "message", "at"}))
        for each in vars(event_types).values()
        if isinstance(each, type) and issubclass(each, event_types.NewEvent) and hasattr(each, "type")
    ]
    assert defined
    assert sorted(documented) == sorted(defined)


@every_page
def test_paths_in_the_repository_exist(page):
    text = " ".join(spans(page) + shell_lines(page))
    rooted = re.findall(rf"(?<![\w/.-])(?:{'|'.join(FOLDERS)})/[\w/.*@-]+", text)
    assert [path for path in rooted if not any(ROOT.glob(path.rstrip("/.")))] == []


def test_the_modules_that_the_architecture_names_exist():
    sources = [PurePosixPath(path) for folder in FOLDERS for path in (ROOT / folder).rglob("*.py")]
    named = [span for span in spans(ROOT / "docs/architecture.md") if span.endswith(".py")]
    assert named
    assert [name for name in named if not any(path.match(name) for path in sources)] == []


def is_one_of_several_files(text):
    """It includes another, or starts with its path as a comment. Its page's own test runs them together."""
    return re.match(r"# \S+\.yaml\n", text) or re.search(r"^include:", text, re.MULTILINE)


def test_whole_scenarios_pass_check(faultwright, tmp_path):
    (folder := tmp_path / "scenarios").mkdir()
    shutil.copy(ROOT / "src/faultwright_bmc/scenarios/board.json", folder)
    shutil.copy(ROOT / "examples/prometheus/host-rules.yml", tmp_path / "rules.yml")
    whole = {
        f"{page.stem}-{number}.yaml": text
        for page in PAGES
        for number, text in enumerate(blocks(page, "yaml"), 1)
        if re.search(r"^format:", text, re.MULTILINE) and not is_one_of_several_files(text)
    }
    for name, text in whole.items():
        (folder / name).write_text(
            text.replace("config: rules.yml", "config: ../rules.yml"), encoding="utf-8"
        )
    done = faultwright("check", folder)
    assert (done.returncode, done.out.count(": ok:")) == (0, len(whole)), done.err


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "toml")], ids=lambda path: path.stem)
def test_inventories_and_referee_files_load(page, tmp_path):
    for text in blocks(page, "toml"):
        (path := tmp_path / "example.toml").write_text(text, encoding="utf-8")
        if "[rigs." in text:
            assert Inventory.load(path, Catalog.load([])).rigs
        elif page.stem == "prometheus":
            assert Description(path).needs.login
        else:
            assert read_vertical(path).referees
