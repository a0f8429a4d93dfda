# SPDX-License-Identifier: BSD-2-Clause
"""Writes results as tables, for the terminal, for docs/performance.md and for the README."""

import re
from pathlib import Path
from statistics import geometric_mean

import plot
import rows
from results import Result, Results, load, save

# By the name in the page's markers: the rows, and the headings of the two figures.
TABLES = {
    "shm0": (rows.SHM0, "`shm0`", "Yardstick"),
    "sizes": (rows.SWEEP, "`shm0`", "UCX"),
    "providers": (rows.PROVIDERS, "anyverbs", "rdma-core 65"),
    "others": (rows.OTHERS, "anyverbs", "Yardstick"),
    "guest": (rows.GUEST, "`shm0`", "`rxe0`"),
}


def figure(value: float, unit: str) -> str:
    if unit == "ns" and value >= 10_000:
        value, unit = value / 1000, "µs"
    number = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return number if unit == "instructions" else f"{number} {unit}"


def verdict(row: rows.Row, result: Result) -> str:
    if row.at_most is not None:
        target, met = f"At most {row.at_most:.3g}", result.ratio <= row.at_most
    elif row.at_least is not None:
        target, met = f"At least {row.at_least:.3g}", result.ratio >= row.at_least
    else:
        return ""
    if not result.yardstick:
        return f"{target}: not compared"
    return target if met else f"{target}: **missed**"


def cells(row: rows.Row, result: Result) -> list[str]:
    pairs = "" if row.once else str(result.pairs)
    if result.unsteady:
        pairs += f" ({result.unsteady} unsteady)"
    compared = ["", "", ""]
    if result.yardstick:
        compared = [figure(result.yardstick, row.unit),
                    f"{result.ratio:.2f}" if result.ratio >= 0.1 else f"{result.ratio:.2g}",
                    "" if row.once else f"{result.lowest:.2f} to {result.highest:.2f}"]
    return [f"`{row.name}`", figure(result.ours, row.unit), *compared, pairs,
            figure(result.hop, "ns") if result.hop else "", verdict(row, result)]


def terminal_line(row: rows.Row, result: Result) -> str:
    name, ours, yardstick, ratio, spread, pairs, hop, target = cells(row, result)
    return (f"{name.strip('`'):22}{ours:>12}{yardstick:>12}{ratio:>7}  {spread:18}{pairs:16}"
            f"{hop:9}{target.replace('**missed**', 'MISSED')}").rstrip()


TERMINAL_HEADING = (f"{'row':22}{'ours':>12}{'yardstick':>12}{'ratio':>7}  {'range':18}"
                    f"{'pairs':16}{'hop':9}target")


def sweep_summary(results: Results) -> str:
    """Only the whole sweep is held to the target. It is empty if none of it was measured."""
    ratios = {row.name: results[row.name].ratio for row in rows.SWEEP if row.name in results}
    if not ratios:
        return ""
    mean, worst = geometric_mean(ratios.values()), min(ratios, key=ratios.__getitem__)
    if len(ratios) < len(rows.SWEEP):
        return f"The geometric mean of {len(ratios)} of the sweep's ratios is {mean:.2f}."
    met = mean >= rows.SWEEP_MEAN and ratios[worst] >= 1
    return (f"The sweep's geometric mean is {mean:.2f}, and its lowest ratio {ratios[worst]:.2f} "
            f"(`{worst}`). The target is {rows.SWEEP_MEAN:g}, with none below 1"
            + ("." if met else ": **missed**."))


def markdown(lines: list[list[str]]) -> list[str]:
    """The first line has the headings. A column with nothing under its heading is left out."""
    lines = [list(line) for line in zip(*(column for column in zip(*lines) if any(column[1:])))]
    text = [f"| {' | '.join(line)} |" for line in lines]
    return [text[0], "|---" * len(lines[0]) + "|", *text[1:]]


def short_cells(row: rows.Row, result: Result) -> list[str]:
    name, ours, yardstick, ratio, spread, _, hop, target = cells(row, result)
    if spread:
        ratio += f" ({spread.replace(' to ', '–')})"
    if result.unsteady:
        hop = "unsteady"
    return [name, ours, yardstick, ratio, hop,
            target.replace("At most ", "≤").replace("At least ", "≥")]


def sweep_lines(results: Results) -> list[list[str]]:
    def cell(verb: str, size: str) -> str:
        result = results.get(f"sweep-{verb}-{size}")
        return f"{figure(result.ours, 'GB/s')} ({result.ratio:.2f})" if result else ""

    return [["Bytes", *(verb.capitalize() for verb in rows.SWEEP_VERBS)],
            *([size, *(cell(verb, size) for verb in rows.SWEEP_VERBS)]
              for size in map(rows.size_name, rows.SWEEP_SIZES))]


def table(name: str, results: Results) -> str:
    listed, ours, yardstick = TABLES[name]
    measured = [row for row in listed if row.name in results]
    if not measured:
        return "Not measured yet.\n"
    if listed is rows.SWEEP:
        text = [*markdown(sweep_lines(results)), "", sweep_summary(results)]
    else:
        text = markdown([["Row", ours, yardstick, "Ratio (range)", "Hop", "Target"],
                         *(short_cells(row, results[row.name]) for row in measured)])
    hardware = "; or ".join(sorted({results[row.name].hardware for row in measured}))
    return "\n".join([*text, "", f"Measured on {hardware}.", ""])


def headlines(results: Results) -> str:
    """For the README. A sentence whose rows have not been measured is left out."""
    lines = []
    if (latency := results.get("send-latency")) and (rate := results.get("send-rate")):
        lines.append("- An 8-byte send makes no system call and takes "
                     f"{figure(latency.ours, 'ns')}, "
                     f"which is {latency.ratio:.2f} of the time of UCX's shared-memory transport. "
                     f"A stream of them runs at {rate.ratio:.1f} times UCX's rate.")
    if all(row.name in results for row in rows.SWEEP):
        mean = geometric_mean(results[row.name].ratio for row in rows.SWEEP)
        lines.append(f"- From 512 bytes to 4 MiB, sends, writes and reads average {mean:.1f} times "
                     "UCX's bandwidth.")
    if multicast := results.get("multicast-rate"):
        lines.append(f"- Multicast to eight members delivers {multicast.ratio:.0f} times as many "
                     "datagrams as UDP sockets do.")
    if counts := [results[row.name].ratio for row in rows.PROVIDERS
                  if row.unit == "instructions" and row.name in results]:
        lines.append(f"- The mlx5 and EFA providers post and poll a send in {min(counts):.2f} to "
                     f"{max(counts):.2f} of rdma-core 65's instructions.")
    return "".join(f"{line}\n" for line in lines)


def rewrite(page: Path, parts: dict[str, str]) -> None:
    page.write_text(re.sub(r"(<!-- bench: (\w+) -->\n).*?(<!-- end -->)",
                           lambda found: f"{found[1]}\n{parts[found[2]]}\n{found[3]}",
                           page.read_text(), flags=re.S))


def publish(results: Results, docs: Path) -> None:
    """Rows that are not in results keep their published figures, if they are still rows."""
    record = docs / "performance.json"
    known = {**load(record), **results}
    results = {row.name: known[row.name] for row in rows.ROWS if row.name in known}
    save(record, results)
    parts = {name: table(name, results) for name in TABLES}
    parts["plot"] = ""
    if picture := plot.draw(results):
        (docs / "performance.svg").write_text(picture)
        parts["plot"] = "![Latency and bandwidth of sends, by message size](performance.svg)\n"
    rewrite(docs / "performance.md", parts)
    rewrite(docs.parent / "README.md", {"headlines": headlines(results)})
