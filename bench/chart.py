"""Draws the rows that `compare.py --json` writes as bars on a logarithmic scale, in SVG."""

import math
import statistics
from typing import Any

Row = dict[str, Any]
COLOURS = ["#2a78b5", "#d9822b", "#3d9970", "#9b59b6", "#c0504d"]
WIDTH, LEFT, TOP, LINE, TICKS = 760, 290, 52, 15, [0.25, 0.5, 1, 2, 4, 8, 16, 32, 64]


def position(ratio: float) -> float:
    return LEFT + (WIDTH - LEFT - 50) * math.log(min(max(ratio, TICKS[0]), TICKS[-1]) / TICKS[0]) / math.log(
        TICKS[-1] / TICKS[0]
    )


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{words}</text>'


def median(rows: list[Row]) -> float:
    return float(statistics.median(row["xla_ratio"] for row in rows))


def chart(groups: dict[str, list[Row]]) -> str:
    rows = [row for members in groups.values() for row in members]
    height = TOP + LINE * len(rows) + 8 * len(groups) + 6
    title = f"XLA's run time over Ingot's: the median is {median(rows):.1f}"
    parts = [f'<rect width="{WIDTH}" height="{height}" fill="white"/>', text(10, 20, title, 'font-size="15"')]
    for tick in TICKS:
        x, colour = position(tick), "#555" if tick == 1 else "#ddd"
        parts.append(f'<path d="M{x:.0f} {TOP - 4}V{height - 8}" stroke="{colour}"/>')
        parts.append(text(x, TOP - 9, f"{tick:g}", 'text-anchor="middle" fill="#555"'))
    y = TOP
    for (group, members), colour in zip(groups.items(), COLOURS, strict=False):
        parts.append(text(10, y + 11, f"{group} {median(members):.1f}", f'fill="{colour}" font-weight="bold"'))
        for row in sorted(members, key=lambda row: row["xla_ratio"]):
            start, end = sorted([position(1), position(row["xla_ratio"])])
            parts.append(text(LEFT - 6, y + 11, row["name"], 'text-anchor="end"'))
            parts.append(f'<rect x="{start:.0f}" y="{y + 1}" width="{end - start:.0f}" height="12" fill="{colour}"/>')
            parts.append(text(end + 4, y + 11, f"{row['xla_ratio']:.1f}"))
            y += LINE
        y += 8
    head = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}"'
    return "\n".join([head + ' font-family="sans-serif" font-size="12">', *parts, "</svg>\n"])
