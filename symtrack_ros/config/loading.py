"""Loads, overrides and serializes settings."""

import difflib
import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from symtrack_ros.config.fields import list_settings
from symtrack_ros.config.settings import Settings
from symtrack_ros.documents import attribute_errors, read_yaml
from symtrack_ros.errors import InputError


def load(path: Path | None = None, assignments: Iterable[str] = ()) -> Settings:
    """Apply the plain or ROS parameter file at `path` to the defaults, then the `key=value` `assignments`."""
    settings = Settings()
    if path:
        tree = read_yaml(path)
        with attribute_errors(path):
            settings = override_settings(settings, _collect_values(tree))
    for assignment in assignments:
        name, separator, value = assignment.partition("=")
        if not separator:
            raise InputError(f"--set takes key=value, not {assignment!r}")
        settings = override_settings(settings, {name.strip(): _remove_quotes(value.strip())})
    return settings


def override_settings(settings: Settings, values: Mapping[str, Any]) -> Settings:
    """Return a validated copy of `settings` with `values`, whose keys are dotted names."""
    declared = {item.name: item for item in list_settings(settings)}
    tree = settings.model_dump()
    for name, value in values.items():
        if name not in declared:
            suggestions = difflib.get_close_matches(name[:80], declared, 1)
            suggestions += [other for other in declared if other.endswith(f".{name}")]
            hint = f"; did you mean {suggestions[0]!r}?" if suggestions else ""
            raise InputError(f"unknown setting {name!r:.80}{hint}")
        section, _, key = name.rpartition(".")
        choices = {str(choice): choice for choice in declared[name].choices}
        (tree[section] if section else tree)[key] = choices.get(str(value), value)
    try:
        return Settings.model_validate(tree)
    except ValidationError as error:
        first_error = error.errors()[0]
        name = ".".join(map(str, first_error["loc"]))
        allowed = f" (allowed: {declared[name].allowed_values})" if declared[name].allowed_values else ""
        value = "empty" if first_error["input"] is None else f"{first_error['input']!r:.80}"
        raise InputError(f"setting {name} is {value}: {first_error['msg'].lower()}{allowed}") from error


def format_parameter_file(settings: Settings) -> str:
    """Return the text of a commented ROS parameter file, valid for both the nodes and `--config`."""
    lines, section = ["/**:", "  ros__parameters:"], ""
    for item in list_settings(settings):
        item_section, _, key = item.name.rpartition(".")
        if item_section != section:
            section = item_section
            lines += ["", f"    {section}:"]
        indent = " " * (6 if section else 4)
        notes = "; ".join(filter(None, (item.unit, item.allowed_values)))
        is_string = isinstance(item.value, str)
        value = json.dumps(item.value, ensure_ascii=False) if is_string else yaml.dump(item.value).split()[0]
        lines += [
            f"{indent}# {item.description}" + (f" [{notes}]" if notes else ""),
            f"{indent}{key}: {value}",
        ]
    return "\n".join(lines) + "\n"


def _remove_quotes(text: str) -> str:
    """Accept a string that is quoted as in YAML or in ROS's `-p name:=value`."""
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text


def _collect_values(tree: Any) -> dict[str, Any]:
    """Return the values of a parameter file's `tree` by dotted name. YAML gives null for an empty value."""
    if not isinstance(tree, dict | None):
        raise InputError(f"expected lines of `name: value`, not a YAML {type(tree).__name__}")
    defaults = {item.name: item.value for item in list_settings(Settings())}
    sections = {name.rpartition(".")[0] for name in defaults}
    values: dict[str, Any] = {}
    for qualified_name, value in _flatten_tree(tree or {}):
        name = f"{qualified_name}.".rpartition("ros__parameters.")[2][:-1]
        if value is None and (name in sections or name.startswith("/")):  # an empty section or node
            continue
        if value is None and defaults.get(name) == "":
            value = ""
        if values.setdefault(name, value) is not value and values[name] != value:
            raise InputError(f"setting {name} is given as both {values[name]!r:.80} and {value!r:.80}")
    values.pop("use_sim_time", None)  # a built-in ROS parameter
    return values


def _flatten_tree(tree: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from _flatten_tree(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
