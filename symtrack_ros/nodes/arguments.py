"""Rewrites empty values in a node's command line and parameter files, which rcl refuses or reads as text."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

from symtrack_ros.config import Settings, list_settings
from symtrack_ros.documents import MAX_YAML_SIZE, YamlLoader, attribute_errors, read_bytes

OPTIONAL_SETTINGS = {setting.name for setting in list_settings(Settings()) if setting.value == ""}
YAML_NULLS = ("", "~", "null", "Null", "NULL")


@contextmanager
def quote_empty_values(arguments: Sequence[str]) -> Iterator[list[str]]:
    """Yield `arguments` with "" for each null in OPTIONAL_SETTINGS. Changed files are temporary copies."""
    rewritten = list(arguments)
    with ExitStack() as stack:
        for index, (flag, argument) in enumerate(pairwise(arguments), 1):
            if flag in ("-p", "--param"):
                name, separator, value = argument.partition(":=")  # `name` may have the prefix `node:`
                if separator and name.rpartition(":")[2] in OPTIONAL_SETTINGS and value.strip() in YAML_NULLS:
                    rewritten[index] = f'{name}:=""'
            elif flag == "--params-file" and (text := _rewrite_file(Path(argument))):
                copy_path = Path(stack.enter_context(tempfile.TemporaryDirectory()), Path(argument).name)
                copy_path.write_text(text, encoding="utf-8")
                rewritten[index] = str(copy_path)
        yield rewritten


def _rewrite_file(path: Path) -> str | None:
    """Return the new text, with the same line numbers, or None to leave the file and its errors to rcl."""
    if not path.is_file():  # a pipe can be read only once
        return None
    try:
        with attribute_errors(path):
            text = read_bytes(path, MAX_YAML_SIZE).decode("utf-8-sig")
        events: Iterator[Any] = yaml.parse(text, YamlLoader)
        nulls = [
            value
            for key, value in pairwise(events)
            if getattr(key, "value", None) in OPTIONAL_SETTINGS
            and getattr(value, "value", None) in YAML_NULLS
            and not value.style
        ]
    except (UnicodeError, yaml.YAMLError):
        return None
    lines = text.splitlines(keepends=True)
    for null in reversed(nulls):
        line = lines[null.start_mark.line]
        lines[null.start_mark.line] = f'{line[: null.start_mark.column]} ""{line[null.end_mark.column :]}'
    return "".join(lines) if nulls else None
