# SPDX-License-Identifier: BSD-2-Clause
"""Results by row, kept in a JSON file."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path


@dataclass
class Result:
    """Medians over the pairs. Yardstick and ratios are 0 for a row with no yardstick."""

    hardware: str
    pairs: int
    unsteady: int  # pairs that count although the hop changed during them
    ours: float
    yardstick: float = 0
    ratio: float = 0
    lowest: float = 0
    highest: float = 0
    hop: float = 0  # in ns; 0 where it does not matter


Results = dict[str, Result]


def load(file: Path) -> Results:
    fields = json.loads(file.read_text()) if file.exists() else {}
    return {name: Result(**values) for name, values in fields.items()}


def save(file: Path, results: Results) -> None:
    """An interruption leaves the file whole."""
    lines = (f'"{name}": {json.dumps(asdict(results[name]))}' for name in sorted(results))
    draft = file.with_suffix(".new")
    draft.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    draft.replace(file)


def merge_into(file: Path, results: Results) -> Results:
    """Returns all that the file then holds."""
    merged = {**load(file), **results}
    save(file, merged)
    return merged


def forget(file: Path, names: list[str]) -> None:
    save(file, {name: result for name, result in load(file).items() if name not in names})
