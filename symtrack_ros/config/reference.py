"""Generates the default parameter file and its documentation page: `make generated`."""

from itertools import groupby
from pathlib import Path

from tabulate import tabulate

from symtrack_ros.config import Setting, Settings, format_parameter_file, list_settings

COLUMNS = ("name", "default", "allowed", "description")
NOTICE = "Generated from the settings by `make generated`."
INTRODUCTION = f"""# Parameters

<!-- {NOTICE} -->

The nodes and the commands share one set of settings. An unknown name or an out-of-range value is a
one-line error at startup.

| where | how |
|---|---|
| `ros2 launch` | `params_file:=FILE`, all or part of [symtrack.yaml](../config/symtrack.yaml) |
| `symtrack` | `--config FILE` with the same file, and `--set lag=2` |
| at runtime | `ros2 param set /symtrack/proposal_node max_people 2`, unless marked startup only |

Each node has its own copy of the shared settings and of `nodes`, so change those on every node. `people` and
`proposals` belong to `proposal_node`, `tracker` to `tracker_node`, and the others to `dbn_node`.

The unit `body` is the person's upright length, and `log` is log-likelihood. Strength is the appearance
model's person score, from 0 to 1. Noise is given as a standard deviation.
"""


def generate_reference_files() -> dict[str, str]:
    """Return the text of each generated file, by its path relative to the repository root."""
    return {
        "config/symtrack.yaml": f"# {NOTICE}\n{format_parameter_file(Settings())}",
        "docs/parameters.md": _format_page(),
    }


def _format_page() -> str:
    blocks = [INTRODUCTION.rstrip()]
    for section, items in groupby(list_settings(Settings()), lambda item: item.name.rpartition(".")[0]):
        rows = map(_format_row, items)
        table = tabulate(rows, COLUMNS, "github", stralign=None, disable_numparse=True)  # no column padding
        blocks += [f"## {section or 'Shared'}", table]
    return "\n\n".join(blocks) + "\n"


def _format_row(item: Setting) -> list[str]:
    default = str(item.value).lower() if isinstance(item.value, bool) else str(item.value)
    description = item.description + ("" if item.tunable else " Startup only.")
    cells = (
        f"`{item.name}`",
        f"{default} {item.unit}".strip(),
        item.allowed_values.replace(" |", ","),
        description,
    )
    return [cell.replace("|", r"\|") for cell in cells]


if __name__ == "__main__":
    for name, text in generate_reference_files().items():
        Path(name).write_text(text, encoding="utf-8")
