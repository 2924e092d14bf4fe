import pytest

from lvngsl.data import Files
from lvngsl.store.cache import Cache
from tests.data.examples import EDGES, NODES


@pytest.fixture
def load_files(tmp_path):
    def load_files(nodes=NODES, edges=EDGES, graphs=None, **settings):
        texts = {"nodes": nodes, "edges": edges, "graphs": graphs} if "path" not in settings else {}
        for name, text in texts.items():
            if isinstance(text, str | bytes):
                settings[name] = tmp_path / f"{name}.csv"
                settings[name].write_bytes(text if isinstance(text, bytes) else text.encode())
            elif text:
                settings[name] = text
        return Files(**settings).load(tmp_path, Cache(tmp_path / "cache"))

    return load_files
