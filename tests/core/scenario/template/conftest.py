import pytest

from faultwright.scenario.bundle import Bundle
from faultwright.syntax.encoding import ScenarioError


@pytest.fixture
def bundle():
    """A bundle of s.yaml, whose `text` starts on line 2, and of other `files`."""

    def of(text, files=None, **variables):
        texts = {"s.yaml": f"format: faultwright/1\n{text}", **(files or {})}
        data = {name: each.encode() if isinstance(each, str) else each for name, each in texts.items()}
        return Bundle("s.yaml", data, "s.yaml", variables)

    return of


@pytest.fixture
def expanded(bundle):
    def of(text, files=None, **variables):
        keys = bundle(text, files, **variables).document().root.data()
        return {key: value for key, value in keys.items() if key != "format"}

    return of


@pytest.fixture
def refused(expanded):
    def of(text, files=None, **variables):
        with pytest.raises(ScenarioError) as caught:
            expanded(text, files, **variables)
        return str(caught.value)

    return of
