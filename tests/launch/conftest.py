import pytest

import lvngsl
from lvngsl.data import RandomSplit
from lvngsl.training.settings import Training


@pytest.fixture(autouse=True, scope="session")
def _load_kernels(tmp_path_factory):
    """Load the Numba kernels once, so that forked workers inherit them."""
    directory = tmp_path_factory.mktemp("warm")
    lvngsl.run(
        "karate", split=RandomSplit(2), train=Training(max_epochs=2), output_dir=directory, workers=1, quiet=True
    )
