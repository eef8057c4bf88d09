"""Declaration and listing of settings."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, get_args

from pydantic import BaseModel, ConfigDict, Field


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def define_setting(
    default: Any,
    description: str,
    unit: str = "",
    low: float | None = None,
    high: float | None = None,
    *,
    tunable: bool = True,
) -> Any:
    """Return a pydantic field. A `tunable` setting is read on every frame, so it may change at runtime."""
    extra: dict[str, Any] = {"unit": unit, "low": low, "high": high, "tunable": tunable}
    return Field(default, description=description, ge=low, le=high, json_schema_extra=extra)


@dataclass(frozen=True)
class Setting:
    name: str  # dotted, as in `--set` and in ROS
    value: bool | int | float | str
    description: str
    choices: tuple[Any, ...]
    unit: str
    low: float | None
    high: float | None
    tunable: bool

    @property
    def allowed_values(self) -> str:
        """The range or the choices as text; empty if any value of the type is allowed."""
        if self.choices:
            return " | ".join(map(str, self.choices))
        return "" if self.low is None else f"{self.low:g} to {self.high:g}"


def list_settings(section: Section, prefix: str = "") -> Iterator[Setting]:
    """Yield every setting under `section`, recursively, with its current value."""
    for name, field in type(section).model_fields.items():
        value = getattr(section, name)
        if isinstance(value, Section):
            yield from list_settings(value, f"{prefix}{name}.")
        else:
            extra: Any = field.json_schema_extra
            yield Setting(prefix + name, value, field.description or "", get_args(field.annotation), **extra)
