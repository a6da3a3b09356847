"""The fusion benchmark's tables, and its report as one HTML file that loads nothing."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast

import matplotlib
import numpy as np
from jinja2 import Environment, PackageLoader
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from device.fusion.comparisons import Comparisons
from device.fusion.density import Matcher
from device.fusion.fitting.calibrate import calibrate
from device.fusion.fitting.training import Choices
from sim.bench.common import rates
from sim.bench.fusion.rules import RANKS, RATES, Results, interval, paired

BASELINE = "product-lr"
PLOTTED = ("product-lr", "complete-lr", "copula-lr", "quality-lr", "mcw-ds", "or", "sum-minmax", "svm")
STYLE: Any = {"text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": "fusion", "font.size": 9}


@dataclass(frozen=True)
class Table:
    """One table of the report, with a sentence on its method."""

    title: str
    method: str
    header: list[str]
    rows: list[list[str]]

    def __str__(self) -> str:
        return f"{self.title}. {self.method}\n\n{rates.table(self.header, self.rows)}"


def tables(results: Results) -> list[Table]:
    found, rate = results.measures, f"{100 * results.far:g}%"
    against = ["Less product-lr", "p"]
    return [
        Table(
            "Verification, with people split",
            f"Densities and thresholds come from half of the people, asked for {rate}. The other half is tested.",
            [
                "Rule",
                "Genuine accepted, %",
                *against,
                "Impostors accepted, %",
                "Worst split",
                "One matcher, %",
                "Asked",
            ],
            [
                [
                    name,
                    *_compared(found["gar"], name),
                    _percent(far, 4),
                    f"{100 * max(far):.4f}",
                    _percent(found["one"][name], 1),
                    f"{np.mean(found['asked'][name]):.2f}",
                ]
                for name, far in found["far"].items()
            ],
        ),
        Table(
            "Verification, by the thesis's protocol",
            f"Half of the rows train. Genuine accepts are read off the other half's curve at {rate}.",
            ["Rule or [matcher]", "Genuine accepted, %", *against],
            [[name, *_compared(found["thesis"], name)] for name in found["thesis"]],
        ),
        Table(
            "Identification",
            f"The test half's probes search every reference. In the open set a comparison is allowed {rate}.",
            ["Rule or [matcher]", "Rank 1, %", "Open set: named rightly, %", "Strangers named, %"],
            [
                [name, _percent([curve[0] for curve in curves])]
                + [_percent(found[key][name]) if name in found[key] else "" for key in ("named", "misnamed")]
                for name, curves in found["cmc"].items()
            ],
        ),
    ]


def page(results: Results, table: Comparisons, source: str) -> str:
    policy = calibrate(table, "tree", results.far, Choices())
    with matplotlib.rc_context(STYLE):
        figures = {"curves": _curves(results), "densities": _densities(policy.matchers)}
    template = Environment(loader=PackageLoader("sim.bench.fusion"), autoescape=True).get_template("fusion.html")
    return template.render(source=source, tables=tables(results), point=policy.operating_points[0], **figures)


def _percent(values: list[float], digits: int = 2) -> str:
    mean, reach = interval(values)
    return f"{100 * mean:.{digits}f} ± {100 * reach:.{digits}f}"


def _compared(series: Mapping[str, list[float]], name: str) -> list[str]:
    difference, p = paired(series[name], series[BASELINE])
    versus = ["", ""] if name == BASELINE else [f"{100 * difference:+.2f}", f"{p:.3f}" if p >= 0.001 else "<0.001"]
    return [_percent(series[name]), *versus]


def _curves(results: Results) -> str:
    figure, found = Figure(figsize=(11, 4.8), layout="constrained"), results.measures
    det, cmc = figure.subplots(1, 2)
    for name, curves in found["det"].items():
        if name in PLOTTED or name.startswith("["):
            rejected = 1 - np.mean(curves, axis=0)
            det.plot(100 * RATES, np.where(rejected > 0, 100 * rejected, np.nan), _line(name), label=name)
    for name, marker in (("tree", "k*"), ("sprt", "k+")):
        point = 100 * np.mean(found["far"][name]), 100 * (1 - np.mean(found["gar"][name]))
        det.plot(*point, marker, markersize=9, label=f"{name}, people split")
    det.set(xscale="log", yscale="log", xlabel="False accepts, %", ylabel="False rejects, %", title="DET")
    for name, curves in found["cmc"].items():
        cmc.plot(RANKS, 100 * np.mean(curves, axis=0), _line(name), label=name)
    cmc.set(xlabel="Rank", ylabel="Identified, %", title="CMC")
    for axes in (det, cmc):
        _plain_numbers(axes)
        axes.grid(alpha=0.25)
        axes.legend(fontsize=7, ncols=3, loc="upper center", bbox_to_anchor=(0.5, -0.13), frameon=False)
    return _svg(figure)


def _densities(matchers: Mapping[str, Matcher]) -> str:
    columns = min(len(matchers), 4)
    lines = -(-len(matchers) // columns)
    figure = Figure(figsize=(11, 3.9 * lines), layout="constrained")
    panels = np.ravel(cast(Any, figure.subfigures(lines, columns)))
    for (name, matcher), panel in zip(matchers.items(), panels, strict=False):
        assert matcher.warp
        densities, evidence = panel.subplots(2, sharex=True)
        grid = matcher.grid[::8]
        for label, density in (("Impostor", matcher.impostor), ("Genuine", matcher.genuine)):
            densities.fill_between(grid, np.exp(density.log_pdf(grid)), alpha=0.6, label=label)
        densities.set(title=name, yticks=[])
        densities.legend(fontsize=7)
        evidence.plot(matcher.grid, matcher.curve, "k")
        ticks = np.linspace(*matcher.span, 4)
        evidence.set_xticks(ticks, [f"{matcher.warp.centre + matcher.warp.scale * np.sinh(t):.3g}" for t in ticks])
        evidence.set(xlabel="Score", ylabel="Evidence, nats")
        evidence.grid(alpha=0.25)
    return _svg(figure)


def _line(name: str) -> str:
    return ":" if name.startswith("[") else "-"


def _plain_numbers(axes: Axes) -> None:
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter("")


def _svg(figure: Figure) -> str:
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return text.getvalue()[text.getvalue().index("<svg") :]
