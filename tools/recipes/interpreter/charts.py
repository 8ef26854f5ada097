"""The data of a matplotlib figure, read back from the drawing, in the form that E2B's SDKs know."""

import re
from typing import Any

Chart = dict[str, Any]


def is_a(artist: Any, name: str) -> bool:
    return any(kind.__name__ == name for kind in type(artist).__mro__)


def label_of(artist: Any, fallback: str) -> str:
    label = str(artist.get_label())
    return fallback if not label or label.startswith("_") else label


def scale_of(axis: Any) -> str:
    converter = axis.get_converter() if hasattr(axis, "get_converter") else axis.converter
    name = type(converter).__name__
    return (
        "datetime"
        if "Date" in name
        else "categorical"
        if "Category" in name
        else str(axis.get_scale())
    )


def values_on(axis: Any, numbers: Any) -> list[Any]:
    scale = scale_of(axis)
    if scale == "datetime":
        from matplotlib.dates import num2date

        return [
            num2date(number).replace(tzinfo=None).isoformat() if number == number else None
            for number in numbers
        ]
    if scale == "categorical":
        return [axis.get_major_formatter()(number) for number in numbers]
    return [float(number) for number in numbers]


def name_at(axis: Any, position: float) -> str:
    for tick, label in zip(axis.get_ticklocs(), axis.get_ticklabels(), strict=False):
        if abs(tick - position) < 0.5 and (
            scale_of(axis) == "categorical" or is_a(axis.get_major_locator(), "FixedLocator")
        ):
            return str(label.get_text())
    value = values_on(axis, [position])[0]
    return value if isinstance(value, str) else f"{value:g}"


def both(axes: Any) -> list[tuple[str, Any]]:
    return [("x", axes.xaxis), ("y", axes.yaxis)]


def axis_labels(axes: Any) -> Chart:
    fields: Chart = {}
    for name, axis in both(axes):
        label = axis.get_label_text()
        unit = re.search(r"[(\[]([^()\[\]]+)[)\]]\s*$", label)
        fields |= {f"{name}_label": label or None, f"{name}_unit": unit and unit[1]}
    return fields


def point_chart(axes: Any, kind: str, series: list[tuple[Any, Any]]) -> Chart:
    chart: Chart = {"type": kind, "elements": []} | axis_labels(axes)
    for name, axis in both(axes):
        chart[f"{name}_scale"] = scale_of(axis)
        chart[f"{name}_ticks"] = values_on(axis, axis.get_ticklocs())
        chart[f"{name}_tick_labels"] = [label.get_text() for label in axis.get_ticklabels()]
    for number, (artist, points) in enumerate(series):
        xs, ys = values_on(axes.xaxis, points[:, 0]), values_on(axes.yaxis, points[:, 1])
        label = label_of(artist, f"Series {number + 1}")
        chart["elements"].append({"label": label, "points": list(zip(xs, ys, strict=True))})
    return chart


def bar_chart(axes: Any, groups: list[Any]) -> Chart:
    elements = []
    for number, group in enumerate(groups):
        for bar, value in zip(group.patches, group.datavalues, strict=False):
            if group.orientation == "horizontal":
                label = name_at(axes.yaxis, bar.get_y() + bar.get_height() / 2)
            else:
                label = name_at(axes.xaxis, bar.get_x() + bar.get_width() / 2)
            elements.append(
                {"label": label, "value": value, "group": label_of(group, f"Group {number + 1}")}
            )
    return {"type": "bar", "elements": elements} | axis_labels(axes)


def pie_chart(wedges: list[Any]) -> Chart:
    elements = [
        {
            "label": str(wedge.get_label()),
            "angle": round(float(wedge.theta2 - wedge.theta1), 3),
            "radius": wedge.r,
        }
        for wedge in wedges
    ]
    return {"type": "pie", "elements": elements}


def box_chart(axes: Any) -> Chart | None:
    """Each box is drawn as any outline, two whiskers, two caps, the median and the outliers."""
    lines = [line.get_xydata() for line in axes.lines]
    shape = [2] * 5 if axes.patches else [5] + [2] * 5
    size, elements = len(shape) + 1, []
    if not lines or len(lines) % size:
        return None
    for start in range(0, len(lines), size):
        *parts, outliers = lines[start : start + size]
        if [len(part) for part in parts] != shape or axes.lines[
            start + size - 1
        ].get_linestyle() != "None":
            return None
        low, high, _, _, median = parts[-5:]
        along = int(median[0][1] == median[1][1])
        names = "first_quartile", "min", "third_quartile", "max", "median"
        box: Chart = dict(
            zip(names, [*low[:, along], *high[:, along], median[0][along]], strict=True)
        )
        label = name_at(axes.xaxis if along else axes.yaxis, low[0][1 - along])
        elements.append(box | {"label": label, "outliers": outliers[:, along]})
    return {"type": "box_and_whisker", "elements": elements} | axis_labels(axes)


def find_chart(axes: Any) -> Chart:
    if wedges := [patch for patch in axes.patches if is_a(patch, "Wedge")]:
        return pie_chart(wedges)
    if groups := [
        each for each in axes.containers if getattr(each, "datavalues", None) is not None
    ]:
        return bar_chart(axes, groups)
    if boxes := box_chart(axes):
        return boxes
    if dots := [
        (each, each.get_offsets()) for each in axes.collections if is_a(each, "PathCollection")
    ]:
        return point_chart(axes, "scatter", dots)
    if lines := [
        (each, each.get_xydata()) for each in axes.lines if each.get_transform() == axes.transData
    ]:
        return point_chart(axes, "line", lines)
    return {"type": "unknown", "elements": []}


def describe(figure: Any) -> Chart | None:
    """A picture is worth showing even if its data cannot be read."""
    try:
        shown = [axes for axes in figure.axes if axes.get_label() != "<colorbar>"]
        charts = [find_chart(axes) | {"title": axes.get_title() or None} for axes in shown]
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        return None
    if len(charts) < 2:
        return next(iter(charts), None)
    title = figure._suptitle and figure._suptitle.get_text()
    return {"type": "superchart", "title": title, "elements": charts}
