import os
from functools import partial

import pytest

from faultwright.errors import FaultwrightError, Refusal
from faultwright.protocol.stored import Manifest
from faultwright.scenario.bundle import Bundle, OnDisk
from faultwright.scenario.named_files import MAX_FILES
from faultwright.scenario.planning.plan import compile_plan
from faultwright.system.evidence import digest_of


@pytest.mark.parametrize(
    "config", ["../board.json", "../my é/../board.json", "sub/../../board.json", "{root}/board.json", "sub"]
)
def test_bundle_carries_the_config_wherever_it_lies(write, catalog, tmp_path, config):
    path = write(swap={"board.json": f"'{config.format(root=tmp_path)}'"})
    board = (tmp_path / "board.json").read_bytes()
    (tmp_path / "my é/sub").mkdir(parents=True)
    (tmp_path / "my é/sub/inner.json").write_bytes(board)
    source = OnDisk(path.rename(tmp_path / "my é/s.yaml"))
    source.plan(catalog)
    bundle, root = source.bundle(), tmp_path / "unpacked"
    bundle.unpack(root)
    [found] = compile_plan(bundle.document(), catalog, partial(bundle.locate, root)).paths
    assert len(bundle.files) == 2
    assert found.resolve().is_relative_to(root.resolve())
    assert (found / "inner.json" if config == "sub" else found).read_bytes() == board


def test_linked_scenario_finds_its_config_beside_the_real_file(write, read, tmp_path):
    (tmp_path / "suite").mkdir()
    (tmp_path / "suite/link.yaml").symlink_to(write())
    assert read(tmp_path / "suite/link.yaml").paths[0].samefile(tmp_path / "board.json")


def test_empty_config_folder_is_refused(write, refusal, tmp_path):
    (tmp_path / "boards").mkdir()
    assert "holds no files" in refusal(write(swap={"board.json": "boards"})).problem


def test_configs_are_bundled_without_the_vertical(write, catalog):
    bundle = OnDisk(write(swap={"memory": "elsewhere"})).for_service(catalog)
    assert set(bundle.files) == {"s.yaml", "board.json"}


@pytest.mark.parametrize(
    "name", ["../a", "a/../../b", "/a", "", "a//b", "./a", "a/", "a\0", "\ud800", "\udcfc", "a" * 256]
)
def test_file_name_that_escapes_or_cannot_exist_is_refused(name):
    with pytest.raises(FaultwrightError, match="cannot name a file"):
        Bundle("s.yaml", {"s.yaml": b"", name: b""}, "s")


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["s.yaml", "a", "a/b"], "both as a file and as a folder"),
        (["a"], "not among its files"),
        (map(str, range(MAX_FILES + 1)), "limit of 5,000 files"),
    ],
)
def test_impossible_set_of_files_is_refused(names, cause):
    with pytest.raises(FaultwrightError, match=cause):
        Bundle("s.yaml", dict.fromkeys(names, b""), "s")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("../../a.json", "outside the files"),
        ("x/../../../a.json", "outside the files"),
        ("/srv/a.json", "not among the files"),
        ("../a.jsn", "Did you mean 'a.json'"),
    ],
)
def test_scenario_reaches_only_the_files_that_were_sent(tmp_path, name, cause):
    with pytest.raises(Refusal, match=cause):
        Bundle("in/s.yaml", {"in/s.yaml": b"", "a.json": b""}, "s").locate(tmp_path, name)


def test_a_path_that_is_not_utf8_is_still_where_a_guard_is_found(write, catalog, tmp_path):
    (folder := tmp_path / os.fsdecode(b"pr\xfcfung")).mkdir()
    path = write(swap={"config: board.json": "config: ../board.json\nguard: [kept]"}, native=True)
    source = OnDisk(path.rename(folder / "s.yaml"))
    source.plan(catalog)
    stored = {digest_of(data): data for data in source.bundle().files.values()}
    bundle = Manifest.model_validate_json(Manifest.of(source.bundle()).encoded()).bundle(stored.get)
    assert set(bundle.files) == {"pr\\xfcfung/s.yaml", "board.json"}
    bundle.unpack(root := tmp_path / "unpacked")
    assert compile_plan(bundle.document(), catalog, partial(bundle.locate, root)).guards == (folder / "kept",)


def test_two_files_are_never_sent_under_one_name(write, catalog, tmp_path):
    (tmp_path / "boards").mkdir()
    for name in (b"\xfc.json", rb"\xfc.json"):
        (tmp_path / "boards" / os.fsdecode(name)).touch()
    with pytest.raises(FaultwrightError, match="two files would be sent as boards/"):
        OnDisk(write(swap={"board.json": "boards", "memory": "elsewhere"})).for_service(catalog)
