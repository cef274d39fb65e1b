"""Text on its way to promtool, and from it."""

import json
import re

from faultwright.vertical import Output

_NOT_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def as_yaml(value: object) -> str:
    """JSON, less what Go's YAML reader takes for a line break or refuses."""
    return _NOT_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(value, ensure_ascii=False))


def last_words(output: Output) -> str:
    words = " ".join((output.stderr.strip() or output.stdout.strip()).split())
    return f" (exit {output.exit_code})" + (f". It said: {words[-400:]}" if words else "")
