"""Live runs call activities, workflows and signals by name, so a name may be added and never changed."""

import ast

from support.processes import ROOT

RELEASED = {
    "activity.defn": {"orders", "record", "pause", "move", "finish", "deliver", "fire"},
    "workflow.defn": {"Run", "Webhook", "Scheduled"},
    "workflow.signal": {"wake"},
}


def declarations():
    """Each use of a Temporal decorator in the worker, as the decorator and the node of its `name=`."""
    for file in (ROOT / "workers").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            for decorator in getattr(node, "decorator_list", ()):
                if (kind := ast.unparse(getattr(decorator, "func", decorator))) in RELEASED:
                    keywords = {each.arg: each.value for each in getattr(decorator, "keywords", ())}
                    yield kind, keywords.get("name")


def test_no_name_comes_from_a_method_or_class():
    assert [kind for kind, name in declarations() if name is None] == []


def test_every_released_name_is_declared():
    found = {(kind, name.value) for kind, name in declarations() if isinstance(name, ast.Constant)}
    assert {(kind, name) for kind, names in RELEASED.items() for name in names} <= found
