import pytest
from torch_geometric.datasets import TUDataset

from lvngsl.cli import fetch

FILES = {"A": "1, 2\n2, 1\n3, 4\n4, 3\n", "graph_indicator": "1\n1\n2\n2\n", "graph_labels": "0\n1\n"}


def test_fetch_downloads_into_data_dir_and_continues_after_failure(tmp_path, monkeypatch, capsys):
    def download(self):
        if self.name != "MUTAG":
            raise OSError("no route")
        for name, content in FILES.items():
            (tmp_path / self.raw_dir / f"MUTAG_{name}.txt").write_text(content)

    monkeypatch.setattr(TUDataset, "download", download)
    with pytest.raises(SystemExit, match="Could not fetch enzymes, mutga"):
        fetch.main(["fetch", "enzymes", "mutga", "mutag", "--data-dir", str(tmp_path)])
    printed = capsys.readouterr()
    assert "mutag: 2 graph(s), 4 nodes, 2 classes" in printed.out
    assert f"into {tmp_path / 'ENZYMES' / 'raw'}" in printed.err

    fetch.main(["list", "--data-dir", str(tmp_path)])
    states = {line.split()[0]: line.split()[2] for line in capsys.readouterr().out.splitlines()}
    assert [name for name, state in states.items() if state == "present"] == ["mutag"]
