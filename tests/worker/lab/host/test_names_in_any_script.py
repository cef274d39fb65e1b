import pytest

from faultwright.plugins.catalog import Catalog
from faultwright.records.admin import TokenRequest
from faultwright_worker.lab.host.inventory import Inventory


@pytest.mark.parametrize("name", ["पंखा-1", "พัดลม", "می\u200cرود", "lu\u0308fter"])
def test_a_name_may_have_the_marks_and_joiners_of_its_script(tmp_path, name):
    text = f'host = "{name}"\n[rigs."{name}"]\ntiers = ["memory"]\n'
    (tmp_path / "lab.toml").write_text(text, encoding="utf-8")
    inventory = Inventory.load(tmp_path / "lab.toml", Catalog.of())
    assert list(inventory.rigs) == [name]
    assert TokenRequest(name=name, role="worker").name == inventory.host
