"""Reads YAML and JSON documents within limits on size and nesting. Every failure is an InputError."""

import json
import logging
import os
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
import yaml

from symtrack_ros.arrays import Array
from symtrack_ros.errors import InputError

MEGABYTE = 1_000_000
MAX_DEPTH = 64  # levels of nested lists and mappings
MAX_YAML_SIZE = 16 * MEGABYTE
MAX_YAML_VALUES = 500_000  # after aliases are expanded
MAX_JSON_CONTAINERS = 20_000_000  # arrays and objects
MAX_INTEGER_DIGITS = 64  # in YAML
MAX_MAGNITUDE = 1e15  # of a coordinate or coefficient, so that arithmetic on it stays finite
_CHARACTERS_PER_VALUE = 64  # a longer string counts as several YAML values
_NON_STRUCTURAL_BYTES = bytes(set(range(256)) - set(b'"[]{}'))
_DEPTH_STEPS = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)], np.int8)
_INVALID_SPACE = re.compile(rb"\t|\xc2\xa0")
_TOO_DEEP = f"it is nested deeper than the limit of {MAX_DEPTH} levels"
_log = logging.getLogger(__name__)


class YamlSyntaxError(InputError):
    """The text is not YAML, as opposed to YAML that exceeds a limit."""


def read_yaml(path: Path) -> Any:
    """Return the only document of a YAML file, or None if the file is empty."""
    with attribute_errors(path):
        documents = parse_yaml(read_bytes(path, MAX_YAML_SIZE))
        if len(documents) > 1:
            raise InputError(f"it has {len(documents)} YAML documents, separated by ---, expected one")
        return documents[0] if documents else None


@contextmanager
def attribute_errors(source: object) -> Iterator[None]:
    """Convert an InputError or OSError to an InputError whose message starts with `source`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from error
    except OSError as error:
        raise InputError(f"{source}: {error.strerror or error}") from error


def read_bytes(path: Path, max_size: int) -> bytes:
    """Return the content of a file or pipe of at most `max_size` bytes."""
    with path.open("rb") as file:
        check_size(os.fstat(file.fileno()).st_size, max_size)
        data = file.read(max_size + 1)
    check_size(len(data), max_size)
    return data


def check_size(size: int, max_size: int) -> None:
    if size > max_size:
        raise InputError(f"it is larger than the limit of {max_size / MEGABYTE:g} MB")


def omit_nulls(mapping: dict[str, Any]) -> dict[str, Any]:
    """Return a copy without the null values, which stand for absent optional fields."""
    return {key: value for key, value in mapping.items() if value is not None}


def to_float_array(values: Any, name: str) -> Array:
    """Convert a document's numbers; null becomes NaN. Raises ValueError if one exceeds MAX_MAGNITUDE."""
    try:
        array = np.array(values, float)
    except (ValueError, TypeError, OverflowError) as error:
        raise ValueError(f"{name}: {error!s:.120}") from error
    if np.count_nonzero(np.abs(array) > MAX_MAGNITUDE):
        raise ValueError(f"{name} has a number whose magnitude is over the limit of {MAX_MAGNITUDE:g}")
    return array


def read_zip_member(archive: ZipFile, name: str, max_size: int) -> bytes:
    size = archive.getinfo(name).file_size
    with attribute_errors(name):
        check_size(size, max_size)
    try:
        with archive.open(name) as member:
            return member.read(size)  # without a size, a false header would not limit the decompression
    except (BadZipFile, RuntimeError, EOFError, zlib.error) as error:
        raise InputError(f"{name} cannot be extracted: {error}") from error


def parse_json(data: bytes) -> Any:
    unescaped = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    tokens = np.frombuffer(unescaped.translate(None, _NON_STRUCTURAL_BYTES), np.uint8)
    steps = _DEPTH_STEPS[tokens] * ~np.logical_xor.accumulate(tokens == ord('"'))  # 0 inside strings
    if np.count_nonzero(steps) > 2 * MAX_JSON_CONTAINERS:
        raise InputError(f"it has more than the limit of {MAX_JSON_CONTAINERS:,} arrays and objects")
    if steps.cumsum(dtype=np.int8).max(initial=0) > MAX_DEPTH:  # reached before int8 overflows
        raise InputError(_TOO_DEEP)
    try:
        return json.loads(data)
    except (ValueError, RecursionError) as error:
        cause = str(error).partition("; use sys.")[0] if data.strip() else "it is empty"
        raise InputError(f"invalid JSON: {cause}") from error


def parse_yaml(data: bytes | str) -> list[Any]:
    """Return the non-empty documents in `data`."""
    try:
        _check_yaml_structure(data)
        return [document for document in yaml.load_all(data, YamlLoader) if document is not None]
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in str(error.problem):  # libyaml's own limit, which its lookahead can reach first
            raise InputError(_TOO_DEEP) from error
        line = f" in line {error.problem_mark.line + 1}" if error.problem_mark else ""
        cause = ", ".join(filter(None, (error.context, error.problem)))
        if _INVALID_SPACE.search(data.encode() if isinstance(data, str) else data):
            cause += "; replace tabs and non-breaking spaces with spaces"
        raise YamlSyntaxError(f"invalid YAML{line}: {cause}") from error
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, OverflowError) as error:
        raise YamlSyntaxError(f"invalid YAML: {str(error).splitlines()[0]:.200}") from error


class YamlLoader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    def construct_integer(self, node: yaml.ScalarNode) -> int:
        if len(node.value) > MAX_INTEGER_DIGITS:
            raise InputError(
                f"line {node.start_mark.line + 1} has an integer of over {MAX_INTEGER_DIGITS} digits"
            )
        return self.construct_yaml_int(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """Merge repeated sections, as ROS's parameter parser does. PyYAML would drop all but the last."""
        if not isinstance(node, yaml.MappingNode):
            return super().construct_mapping(node, deep)
        groups: dict[object, list[tuple[yaml.Node, yaml.Node]]] = defaultdict(list)
        for index, (key, value) in enumerate(node.value):
            is_named = isinstance(key, yaml.ScalarNode) and key.value != "<<"
            groups[key.value if is_named else index].append((key, value))
        return super().construct_mapping(
            yaml.MappingNode(node.tag, [*map(_merge_items, groups.values())]), deep
        )


def _merge_items(items: list[tuple[yaml.Node, yaml.Node]]) -> tuple[yaml.Node, yaml.Node]:
    """Return one (key, value) for `items`, whose keys are equal."""
    key, last = items[-1]
    if len(items) > 1 and all(isinstance(value, yaml.MappingNode) for _, value in items):
        return key, yaml.MappingNode(last.tag, [item for _, value in items for item in value.value])
    if any(value.value != last.value for _, value in items):
        _log.warning("YAML line %d replaces an earlier value of %.80r", key.start_mark.line + 1, key.value)
    return key, last


YamlLoader.add_constructor("tag:yaml.org,2002:int", YamlLoader.construct_integer)


@dataclass
class _Subtree:
    """The extent of a YAML value after its aliases are expanded."""

    anchor: str | None = None
    value_count: int = 1
    depth: int = 0


def _check_yaml_structure(data: bytes | str) -> None:
    """Check the limits on the parser's events, before any recursion."""
    parents, anchors, total_count = [_Subtree()], dict[str | None, _Subtree](), 0
    for event in yaml.parse(data, YamlLoader):
        line = event.start_mark.line + 1  # type: ignore[union-attr]
        if isinstance(event, yaml.CollectionStartEvent):
            anchors.pop(event.anchor, None)
            parents.append(_Subtree(event.anchor, depth=1))
            if len(parents) - 1 > MAX_DEPTH:
                raise InputError(_TOO_DEEP)
            continue
        if isinstance(event, yaml.CollectionEndEvent):
            child = parents.pop()
            total_count += 1
        elif isinstance(event, yaml.ScalarEvent):
            child = _Subtree(event.anchor, 1 + len(event.value) // _CHARACTERS_PER_VALUE)
            total_count += child.value_count
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise InputError(f"the alias *{event.anchor:.80} in line {line} is undefined or recursive")
            child = anchors[event.anchor]
            total_count += child.value_count
        else:
            continue
        if total_count > MAX_YAML_VALUES:
            raise InputError(
                f"it has more than the limit of {MAX_YAML_VALUES:,} values, with aliases expanded"
            )
        if len(parents) - 1 + child.depth > MAX_DEPTH:
            raise InputError(_TOO_DEEP)
        anchors[child.anchor] = child
        parent = parents[-1]
        parent.value_count += child.value_count
        parent.depth = max(parent.depth, child.depth + 1)
