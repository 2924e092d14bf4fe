import math

import pytest
import torch
from torch_geometric.data import Data

from lvngsl import measures

# A triangle with a pendant node, with unsorted arcs, one reverse arc missing and a self-loop.
PAW = Data(
    edge_index=torch.tensor([[3, 1, 0, 2, 2, 0, 1, 3], [2, 0, 1, 1, 0, 2, 1, 3]]),
    y=torch.tensor([0, 0, 0, 1]),
    num_nodes=4,
)


def test_curvatures_are_in_edge_index_order():
    nan = math.nan
    assert measures.balanced_forman(PAW).tolist() == pytest.approx(
        [0, 3 / 2, 3 / 2, 5 / 6, 5 / 6, 5 / 6, nan, nan], nan_ok=True
    )
    assert measures.ollivier_ricci(PAW).tolist() == pytest.approx(
        [0, 1 / 2, 1 / 2, 1 / 3, 1 / 3, 1 / 3, nan, nan], nan_ok=True
    )


def test_measures_on_paw_graph_match_closed_form():
    assert measures.node_centrality(PAW, "degree").tolist() == pytest.approx([2 / 3, 2 / 3, 1, 1 / 3])
    assert measures.effective_resistance(PAW)[0].tolist() == pytest.approx([0, 2 / 3, 2 / 3, 5 / 3])
    assert measures.total_resistance(PAW) == pytest.approx(19 / 3)
    assert measures.spectral_gap(PAW) == pytest.approx(5 / 4 - math.sqrt(11 / 3) / 4)
    assert (measures.edge_homophily(PAW), measures.node_homophily(PAW)) == pytest.approx((3 / 4, 2 / 3))
