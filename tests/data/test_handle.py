import pickle

import pytest

from lvngsl.data import Files
from lvngsl.data.handle import DatasetHandle
from lvngsl.errors import UserError
from lvngsl.store.cache import Cache


def open_handle(tmp_path):
    (tmp_path / "nodes").write_text("id,label\nann,a\nbob,b\n")
    (tmp_path / "edges").write_text("source,target\nann,bob\n")
    return DatasetHandle.open(Files(tmp_path / "nodes", tmp_path / "edges"), tmp_path, Cache(tmp_path))


def test_pickled_handle_excludes_dataset(tmp_path):
    handle = open_handle(tmp_path)
    pickled = pickle.dumps(handle)
    assert b"ann" not in pickled.replace(bytes(tmp_path), b"")
    assert pickle.loads(pickled).dataset is handle.dataset
    del handle
    assert pickle.loads(pickled).dataset.names.nodes == ["ann", "bob"]


def test_handle_raises_on_digest_mismatch(tmp_path):
    pickled = pickle.dumps(open_handle(tmp_path))
    (tmp_path / "nodes").write_text("id,label\nann,b\nbob,a\n")
    with pytest.raises(UserError, match="changed during the run"):
        _ = pickle.loads(pickled).dataset
