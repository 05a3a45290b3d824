"""Draws a report of `polykern bench --json`: python chart.py REPORT.json... -o CHART.svg"""

import argparse
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.patches import Patch

REPORT_VERSION = 1
UNDRAWN_GROUPS = ("models", "multi-gpu", "eviction")
FUNCTIONS = ("sort", "argsort", "cumsum", "gather", "mask", "fft")
Row = dict[str, Any]

# polykern is in blues, hand-written CUDA in greys, and the Python libraries in warm colors.
CONTENDERS = {
    "polykern": ("polykern, from C", "#0b5cad"),
    "polykern-python": ("polykern, from Python", "#56b4e9"),
    "polykern-sync": ("polykern, execution=sync", "#b9a5dc"),
    "polykern-unfused": ("polykern, fusion=off", "#c9e4f6"),
    "driver-graph": ("hand-built graph", "#333333"),
    "driver-streams": ("hand-placed streams", "#808080"),
    "driver-stream": ("one stream", "#c0c0c0"),
    "cupy": ("CuPy", "#d55e00"),
    "cupy-pinned": ("CuPy, pinned", "#8a3d00"),
    "jax": ("jax.jit", "#a31545"),
    "torch-graph": ("torch in a graph", "#f2a093"),
    "cuda-core": ("cuda.core", "#e6b000"),
    "numpy": ("NumPy", "#009e73"),
}


@dataclass
class Panel:
    title: str
    baseline: str
    baselines: tuple[str, ...]  # The fastest of these contenders is drawn at 1.
    groups: dict[str, list[Row]]


def read_report(path: Path) -> Row:
    report = json.loads(path.read_text())
    if not isinstance(report, dict) or report.get("version") != REPORT_VERSION:
        raise ValueError(f"it is not a report of version {REPORT_VERSION}")
    return report


def make_panels(rows: list[Row]) -> list[Panel]:
    by_hand = ("driver-stream", "driver-streams", "driver-graph")
    libraries = ("cupy", "cupy-pinned", "jax", "torch-graph", "cuda-core", "numpy")
    panels = {
        f"{size} {kind}": Panel(f"Array {kind}, {size}", "the best rival", libraries, {})
        for kind in ("programs", "functions")
        for size in ("small", "large")
    }
    panels["micro"] = Panel("Micro-benchmarks", "the best rival", by_hand + libraries, {})
    for size in ("small", "large"):
        panels[f"{size} host"] = Panel(
            f"Workloads, {size}, from ordinary host arrays", "the best by hand", by_hand, {}
        )
        panels[f"{size} pinned"] = Panel(
            f"Workloads, {size}, from pinned or mapped memory", "the best by hand", by_hand, {}
        )
    for row in rows:
        is_drawn = row["contender"] in CONTENDERS and row.get("group") not in UNDRAWN_GROUPS
        if row["status"] == "ok" and is_drawn and not row["benchmark"].endswith("-first"):
            kind = "functions" if row["benchmark"] in FUNCTIONS else "programs"
            kind = kind if row.get("group") == "arrays" else row["memory"]
            panel = panels["micro" if "unit" in row else f"{row['size']} {kind}"]
            panel.groups.setdefault(row["benchmark"], []).append(row)
    return [panel for panel in panels.values() if panel.groups]


def draw_panel(axes: Any, panel: Panel) -> None:
    width = 0.86 / max(4, *map(len, panel.groups.values()))
    labels, has_baselines = [], True
    for place, (name, rows) in enumerate(panel.groups.items()):
        rows = sorted(rows, key=lambda row: list(CONTENDERS).index(row["contender"]))
        times = [row["median"] for row in rows if row["contender"] in panel.baselines]
        has_baselines &= bool(times)
        unit = min(times, default=rows[0]["median"])
        time = f"{1e3 * unit:.3g} ms" if unit > 0.999e-3 else f"{1e6 * unit:.3g} µs"
        labels.append(f"{name}\n1 = {time}")
        for index, row in enumerate(rows):
            x, speed = place + (index - (len(rows) - 1) / 2) * width, unit / row["median"]
            slow, fast = unit / row["upper_quartile"], unit / row["lower_quartile"]
            axes.bar(x, speed, 0.9 * width, color=CONTENDERS[row["contender"]][1])
            axes.plot([x, x], [slow, fast], color="black", linewidth=0.6)
            if row["contender"] in ("polykern", "polykern-python"):
                axes.annotate(
                    f"{speed:.2f}",
                    (x, fast),
                    (0, 2),
                    textcoords="offset points",
                    ha="center",
                    fontsize=7,
                    rotation=90,
                )
    baseline = panel.baseline if has_baselines else "the time under each group"
    axes.set_title(f"{panel.title}: speed against {baseline}", loc="left", fontsize=10)
    axes.axhline(1, color="black", linewidth=0.6, linestyle=":")
    axes.set_xticks(range(len(labels)), labels, fontsize=8)
    axes.margins(x=0.01, y=0.2)
    axes.spines[["top", "right"]].set_visible(False)


def draw(reports: list[Row]) -> Figure:
    keys = ("benchmark", "size", "memory", "contender")
    rows = {tuple(row[key] for key in keys): row for report in reports for row in report["rows"]}
    panels = make_panels(list(rows.values()))
    if not panels:
        raise ValueError("no row has a time")
    figure = Figure(figsize=(11, 1 + 2.3 * len(panels)), layout="constrained")
    for index, panel in enumerate(panels):
        draw_panel(figure.add_subplot(len(panels), 1, index + 1), panel)
    present = {row["contender"] for row in rows.values() if row["status"] == "ok"}
    keys_shown = [Patch(color=c, label=t) for name, (t, c) in CONTENDERS.items() if name in present]
    figure.legend(handles=keys_shown, loc="outside lower center", ncols=5, frameon=False)
    system = reports[-1]["system"]
    device = system.get("gpu", f"the {reports[-1]['options']['backend']} back end")
    figure.suptitle(f"polykern {system['polykern']} on {device}. Higher is faster.")
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reports", nargs="+", type=Path, help="a later one's rows win")
    parser.add_argument("-o", "--output", required=True, type=Path, help=".svg, .png or .pdf")
    arguments = parser.parse_args()
    reports = []
    for path in arguments.reports:
        try:
            reports.append(read_report(path))
        except (OSError, ValueError) as error:
            raise SystemExit(f"cannot read {path}: {error}") from error
    # Text stays text, which keeps an SVG small.
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "polykern"})
    try:
        draw(reports).savefig(arguments.output, dpi=110)
    except (OSError, ValueError) as error:
        raise SystemExit(f"cannot draw {arguments.output}: {error}") from error


if __name__ == "__main__":
    main()
