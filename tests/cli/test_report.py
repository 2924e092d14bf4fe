import subprocess
import sys
from pathlib import Path

import pytest

from lvngsl.cli.report import main
from tests.report.synthetic import write_results


def test_report_without_paths_reads_outputs_directory(tmp_path, monkeypatch, capsys):
    write_results(tmp_path / "outputs", [70, 80, 90])
    monkeypatch.chdir(tmp_path)
    main([])
    assert "80.00 ± 24.84" in capsys.readouterr().out


def test_report_without_results_exits_with_one_message(tmp_path):
    with pytest.raises(SystemExit, match=r"^error: .* holds no results"):
        main([str(tmp_path)])


def test_report_in_any_format_does_not_import_torch_or_wandb(tmp_path):
    write_results(tmp_path, [70, 80])
    write_results(tmp_path, [75, 81], rewiring="lvn")
    script = """
import sys
from lvngsl.cli.report import FORMATS, main

for format in sorted(FORMATS, key="html".__eq__):
    assert not {"matplotlib", "scipy.stats"} & set(sys.modules), "only html may import these"
    main([sys.argv[1], "--format", format, "--baseline", "gcn", "--paper", "--select"])
assert not {"torch", "wandb", "numba", "hydra"} & set(sys.modules)
"""
    process = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, encoding="utf-8")
    assert process.returncode == 0, process.stderr


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_report_to_a_full_disk_exits_with_one_message(tmp_path, monkeypatch):
    write_results(tmp_path, [70, 80])
    with Path("/dev/full").open("w") as output:
        monkeypatch.setattr(sys, "stdout", output)
        with pytest.raises(SystemExit, match=r"^error: Cannot write the report: No space left"):
            main([str(tmp_path)])
        assert output.closed  # so Python does not flush it again at exit
