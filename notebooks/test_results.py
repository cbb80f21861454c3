import shutil
from pathlib import Path

import polars as pl
import pytest

from results import Results

FIXTURES = Path(__file__).parent.parent / "harness/tests/fixtures"
SCRIPT = "=é, <b>|"


def edited(tmp_path, edit):
    folder = shutil.copytree(FIXTURES / "results-v1", tmp_path / "copy")
    for file in folder.iterdir():
        file.write_bytes(edit(file.name, file.read_text(encoding="utf-8")).encode())
    return folder


def test_times_are_those_of_the_report_and_a_failed_pair_has_none():
    times = Results.load(FIXTURES / "results-v1").times().filter(configuration="ir")
    assert dict(times.group_by("workload").agg(pl.col("ms").median()).rows()) == {"nbody": 10, SCRIPT: 50}


def test_compile_time_is_left_out_of_warm_times(tmp_path: Path) -> None:
    folder = shutil.copytree(FIXTURES / "results-v1", tmp_path / "copy")
    (folder / "samples.csv").write_text(
        "workload,configuration,process,metric,phase,iteration,value\n"
        "nbody,ir,0,wall_ns,warm,1,9000000\n"
        "nbody,ir,0,jit_compile_ns,warm,1,4000000\n"
        "nbody,ir,0,php_compile_ns,warm,1,2000000\n"
        "nbody,php,0,wall_ns,warm,1,8000000\n"
    )
    assert Results.load(folder).times().select("configuration", "ms").rows() == [("ir", 3), ("php", 8)]


def test_instructions_are_of_one_iteration_or_of_a_whole_script():
    counts = Results.load(FIXTURES / "results-v1").instructions().filter(configuration="ir")
    assert dict(counts.select("workload", "instructions").rows()) == {"nbody": 1e8, SCRIPT: 3e8}


def test_a_function_that_one_side_lacks_costs_it_nothing():
    results = Results.load(FIXTURES / "results-v1-ab")
    functions = results.side_by_side(results.functions, "instructions", "function", missing=0)
    assert functions.filter(function="<T as Drop>::drop").select("a", "b").rows() == [(600000, 0)]


def test_files_saved_on_windows_and_cut_short_read_the_same(tmp_path):
    def edit(name, text):
        return (
            "\ufeff" + text.replace("\n", "\r\n") + ("\r\nnbody,ir,7,wall_ns,warm,1,3" if name == "samples.csv" else "")
        )

    assert Results.load(edited(tmp_path, edit)).samples.equals(Results.load(FIXTURES / "results-v1").samples)


def test_a_newer_format_is_refused(tmp_path):
    folder = edited(tmp_path, lambda _, text: text.replace('"format_version": 1', '"format_version": 2'))
    with pytest.raises(ValueError, match="has results format 2"):
        Results.load(folder)
