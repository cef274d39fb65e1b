"""Checks a manuscript's quotations against a bibliography. It knows nothing of Faultwright.

    citecheck.py extract MANUSCRIPT.md CITATIONS.json
    citecheck.py check CITATIONS.json BIBLIOGRAPHY.json...
    citecheck.py version

`check` prints a JSON report. The exit code is 0 for no issues, 1 for issues, and 2 if it could not finish.
"""

import json
import re
import sys
from pathlib import Path

CITATION = re.compile(r"(?:“(?P<quotation>[^”]*)” )?\[@(?P<source>[^\]\s]+)\]")


def extract(manuscript: Path, out: Path) -> int:
    citations = [found.groupdict() for found in CITATION.finditer(manuscript.read_text(encoding="utf-8"))]
    out.write_text(json.dumps(citations, indent=1), encoding="utf-8")
    return 0


def check(extracted: Path, bibliographies: list[Path]) -> int:
    citations = json.loads(extracted.read_bytes())
    texts = {
        source: entry.get("text")
        for path in bibliographies
        for source, entry in json.loads(path.read_bytes())["sources"].items()
    }
    cited = {citation["source"] for citation in citations}
    issues = [
        {"source": source, "rule": "uncited", "message": "listed in the bibliography but never cited"}
        for source in texts
        if source not in cited
    ]
    unchecked, compared = [], 0
    for citation in citations:
        source, quotation = citation["source"], citation["quotation"]
        if source not in texts:
            issues.append({"source": source, "rule": "unlisted", "message": "not in the bibliography"})
        elif not quotation:
            unchecked.append({"source": source, "why": "no_quotation"})
        elif texts[source] is None:
            unchecked.append({"source": source, "why": "no_source_text"})
        else:
            compared += 1
            if " ".join(quotation.split()) not in " ".join(texts[source].split()):
                message = f"the source does not say {quotation!r}"
                issues.append({"source": source, "rule": "misquoted", "message": message})
    report = {
        "issues": issues,
        "unchecked": unchecked,
        "compared": compared,
        "listed": len(texts),
        "listed_and_cited": len(cited & texts.keys()),
    }
    print(json.dumps(report, indent=1))
    return 1 if issues else 0


def main(arguments: list[str]) -> int:
    try:
        match arguments:
            case ["extract", manuscript, out]:
                return extract(Path(manuscript), Path(out))
            case ["check", extracted, *bibliographies] if bibliographies:
                return check(Path(extracted), [Path(each) for each in bibliographies])
            case ["version"]:
                print("citecheck 1.0")
                return 0
        print(__doc__, file=sys.stderr)
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        print(f"citecheck: cannot {' '.join(arguments)}: {type(error).__name__}: {error}", file=sys.stderr)
    return 2


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
