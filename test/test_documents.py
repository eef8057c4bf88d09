import json

import pytest

from symtrack_ros import documents
from symtrack_ros.documents import parse_json, parse_yaml, read_yaml
from symtrack_ros.errors import InputError


def build_alias_chain(first, template, count):
    lines = [f"a{i + 1}: &a{i + 1} " + template.replace("*", f"*a{i}") for i in range(count)]
    return "\n".join([f"a0: &a0 {first}", *lines])


INVALID_YAML = {
    "flow nesting": ("[" * 100_000, "limit of 64 levels"),
    "block nesting": ("- " * 100_000, "limit of 64 levels"),
    "alias nesting": (build_alias_chain("[]", "[*]", 900), "limit of 64 levels"),
    "alias bomb": (build_alias_chain("[x]", "[*, *, *, *]", 30), "limit of 500,000 values"),
    "merge bomb": (build_alias_chain("{x: 1}", "{<<: [*, *, *, *]}", 20), "limit of 500,000 values"),
    "string bomb": (build_alias_chain("x" * 100_000, "[*, *, *, *]", 6), "limit of 500,000 values"),
    "recursion": ("a: &a {b: *a}", "undefined or recursive"),
    "huge integer": ("a: 0x" + "f" * 5000, "line 1 has an integer of over 64 digits"),
    "syntax": ("a: 1\nb: c: d", "invalid YAML in line 2"),
    "tab": ("a:\n\tb: 1", "line 2: .*replace tabs"),
    "date": ("a: 2020-13-45", "month must be"),
    "tag": ("a: !!bool maybe", "invalid YAML"),
    "control character": ("a: \0", "invalid YAML"),
    "two documents": ("a: 1\n---\na: 2", "2 YAML documents"),
}


@pytest.mark.parametrize("text, cause", INVALID_YAML.values(), ids=INVALID_YAML)
def test_invalid_yaml_is_refused_in_one_line(tmp_path, text, cause):
    (path := tmp_path / "a.yaml").write_text(text)
    with pytest.raises(InputError, match=f"a.yaml: .*{cause}") as error:
        read_yaml(path)
    assert "\n" not in str(error.value)


def test_anchors_merges_and_empty_documents_are_read():
    text = "a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}\nc: [*a]\n---\n"
    assert parse_yaml(text) == [{"a": {"x": 1, "y": 2}, "b": {"x": 1, "y": 3}, "c": [{"x": 1, "y": 2}]}]


def test_an_oversized_file_is_refused(tmp_path):
    with (path := tmp_path / "a.yaml").open("wb") as file:
        file.truncate(5 << 30)
    with pytest.raises(InputError, match="limit of 16 MB"):
        read_yaml(path)


def test_json_nesting_is_counted_outside_strings_only():
    tree = ["\\", "[" * 100, '"' + "{" * 100, json.loads("[" * 63 + "]" * 63)]
    assert parse_json(json.dumps(tree).encode()) == tree
    for data in (json.dumps([tree]).encode(), b'{"a":' * 100_000):
        with pytest.raises(InputError, match="limit of 64 levels"):
            parse_json(data)


def test_json_containers_are_limited(monkeypatch):
    monkeypatch.setattr(documents, "MAX_JSON_CONTAINERS", 3)
    assert parse_json(b"[[], {}]") == [[], {}]
    with pytest.raises(InputError, match="3 arrays and objects"):
        parse_json(b"[[], {}, []]")
