"""Loads a results folder of `jitlab bench` or `jitlab ab`, as docs/results-format.md describes it."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

FORMAT_VERSION = 1
PAIR = ["workload", "configuration"]

_NUMBERS = ["process", "iteration", "value", "line", "ops", "code_bytes", "compile_ns", "backend_ns", "instructions"]


@dataclass(frozen=True)
class Results:
    """The tables of one folder. Only `failures` has the pairs that failed."""

    manifest: dict[str, Any]
    samples: pl.DataFrame
    regions: pl.DataFrame
    functions: pl.DataFrame
    failures: pl.DataFrame

    @classmethod
    def load(cls, folder: str | Path) -> "Results":
        folder = Path(folder)
        manifest = json.loads((folder / "manifest.json").read_text(encoding="utf-8-sig"))
        if (version := manifest["format_version"]) > FORMAT_VERSION:
            raise ValueError(f"{folder} has results format {version}, and these notebooks read up to {FORMAT_VERSION}")
        failures = _table(folder / "failures.csv")

        def optional(name: str, columns: list[str]) -> pl.DataFrame:
            if (folder / name).exists():
                return _table(folder / name).join(failures, on=PAIR, how="anti")
            return pl.DataFrame(schema={it: pl.Int64 if it in _NUMBERS else pl.String for it in PAIR + columns})

        return cls(
            manifest,
            _table(folder / "samples.csv").join(failures, on=PAIR, how="anti"),
            optional("regions.csv", ["function", "ops", "code_bytes", "compile_ns"]),
            optional("functions.csv", ["function", "instructions"]),
            failures,
        )

    def iterations(self) -> pl.DataFrame:
        """The milliseconds of each iteration of each timed process, and those spent compiling, where known."""
        keys = [*PAIR, "process", "phase", "iteration"]
        rows = self.samples.filter(pl.col("iteration").is_not_null())
        compiling = rows.filter(pl.col("metric").is_in(["jit_compile_ns", "php_compile_ns"]))
        return (
            rows.filter(metric="wall_ns")
            .select(*keys, ms=pl.col("value") / 1e6)
            .join(compiling.group_by(keys).agg(compile_ms=pl.col("value").sum() / 1e6), on=keys, how="left")
        )

    def times(self) -> pl.DataFrame:
        """Each timed process's median milliseconds after the warm-up, or its whole time for a script.

        Compiling is left out of an iteration, unless some JIT did not record it: that would favour the others.
        """
        keys = [*PAIR, "process"]
        warm = self.iterations().filter(phase="warm")
        jits = [each["name"] for each in self.manifest["configurations"] if each["backend"] not in (None, "interp")]
        if not warm.filter(pl.col("configuration").is_in(jits))["compile_ms"].has_nulls():
            warm = warm.with_columns(pl.col("ms") - pl.col("compile_ms").fill_null(0))
        scripts = self._measured("wall_ns").filter(phase="process").select(*keys, ms=pl.col("value") / 1e6)
        return pl.concat([warm.group_by(keys).agg(pl.col("ms").median()), scripts]).sort(pl.all())

    def instructions(self) -> pl.DataFrame:
        """Each counted process's instructions in one warm iteration, or in all for a script."""
        iterations = (
            pl.when(pl.col("phase") == "warm").then(self.manifest["protocol"]["counted_iterations"]).otherwise(1)
        )
        return self._measured("instructions").select(*PAIR, "process", instructions=pl.col("value") / iterations)

    def kinds(self) -> pl.DataFrame:
        """Whether each workload is a `closure` or a `script`. A mean should not mix the two."""
        rows = [{"workload": each["name"], "kind": each["kind"]} for each in self.manifest["workloads"]]
        return pl.DataFrame(rows, schema=dict.fromkeys(["workload", "kind"], pl.String))

    def comparisons(self) -> pl.DataFrame:
        """The configurations `a` and `b` of each comparison. Of `bench`, each other one against the baseline."""
        baseline = self.manifest["baseline"]
        names = [each["name"] for each in self.manifest["configurations"] if each["name"] != baseline]
        ab = self.manifest.get("ab")
        rows = ab["comparisons"] if ab else [{"name": name, "a": baseline, "b": name} for name in names]
        return pl.DataFrame(rows, schema=dict.fromkeys(["name", "a", "b"], pl.String)).rename({"name": "comparison"})

    def side_by_side(self, table: pl.DataFrame, figure: str, *keys: str, missing: int | None = None) -> pl.DataFrame:
        """`figure` as `a` and `b`, by comparison, workload and `keys`. `missing` stands in where a side lacks it."""
        keys = ("comparison", "workload", *keys)
        a, b = (
            self.comparisons()
            .join(table, left_on=side, right_on="configuration")
            .select(*keys, pl.col(figure).alias(side))
            for side in "ab"
        )
        if missing is None:
            return a.join(b, on=keys).sort(keys)
        passed = a.join(b, on=keys[:2], how="semi")
        return a.join(b, on=keys, how="full", coalesce=True).join(passed, on=keys[:2], how="semi").fill_null(missing)

    def _measured(self, metric: str) -> pl.DataFrame:
        scripts = [each["name"] for each in self.manifest["workloads"] if each["kind"] == "script"]
        phase = pl.when(pl.col("workload").is_in(scripts)).then(pl.lit("process")).otherwise(pl.lit("warm"))
        return self.samples.filter(pl.col("metric") == metric, pl.col("phase") == phase)


def _table(path: Path) -> pl.DataFrame:
    text = path.read_bytes()
    # A last line without an end was cut short.
    table = pl.read_csv(text[: text.rfind(b"\n") + 1], infer_schema=False).filter(pl.col("workload").is_not_null())
    numbers = [name for name in table.columns if name in _NUMBERS]
    return table.with_columns(pl.col(numbers).cast(pl.Int64), pl.exclude(numbers).str.strip_prefix("'"))
