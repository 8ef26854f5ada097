"""Forms of Python's values that programs can read: JSON, a table's columns and a plot's data."""

import json
from collections.abc import Callable
from typing import Any

import charts
from IPython.core.formatters import BaseFormatter

CELLS_MAX = 200_000


def plain(value: Any) -> Any:
    """A value that has no such form keeps its others."""
    try:
        text = json.dumps(value, default=lambda each: each.tolist())
    except (AttributeError, RecursionError, TypeError, ValueError):
        return None
    return json.loads(text, parse_constant=lambda _: None) if text.count(",") < CELLS_MAX else None


def columns(table: Any) -> dict[str, Any] | None:
    if table.size > CELLS_MAX:
        return None
    options = {"orient": "values", "date_format": "iso", "double_precision": 15}
    return {
        str(name): json.loads(column.to_json(**options, default_handler=str))
        for name, column in table.items()
    }


def add_form(display: Any, kind: str, module: str, name: str, make: Callable[[Any], Any]) -> None:
    formatter = BaseFormatter(parent=display, format_type=kind, print_method="_repr_never_")
    formatter.pop = lambda *_: None  # each choice of picture formats drops all forms of a figure
    formatter._return_type = dict
    formatter.for_type_by_name(module, name, make)
    display.formatters[kind] = formatter
    display.active_types = [*display.active_types, kind]


def register(display: Any) -> None:
    for kind in (dict, list):
        display.formatters["application/json"].for_type(kind, plain)
    add_form(
        display, "application/vnd.sandboxer.table+json", "pandas.core.frame", "DataFrame", columns
    )
    add_form(
        display,
        "application/vnd.sandboxer.chart+json",
        "matplotlib.figure",
        "Figure",
        lambda figure: plain(charts.describe(figure)),
    )
