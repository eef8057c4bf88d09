"""Progress bars, shown on a terminal only."""

from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


def show_progress(
    items: Iterable[T], count: int, name: str, unit: str = "frame", enabled: bool = True
) -> Iterable[T]:
    from tqdm import tqdm  # not for --help

    return tqdm(items, name, count or None, unit=unit, disable=None, dynamic_ncols=True) if enabled else items
