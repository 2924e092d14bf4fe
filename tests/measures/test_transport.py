import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from lvngsl.measures.transport import solve_transport


@pytest.mark.parametrize("seed", range(20))
def test_solve_transport_cost_equals_optimal_assignment_of_unit_masses(seed):
    rng = np.random.default_rng(seed)
    sources, sinks = rng.integers(1, 30, 2)
    cost = rng.choice(5, (sources, sinks), p=[0.03, 0.07, 0.2, 0.3, 0.4]).astype(np.int8)
    starts, ends = rng.integers(sources, size=150), rng.integers(sinks, size=150)
    supply, demand = np.bincount(starts, minlength=sources), np.bincount(ends, minlength=sinks)

    plan = solve_transport(supply, demand, cost)

    assert plan.min() >= 0
    assert plan.sum(1).tolist() == supply.tolist()
    assert plan.sum(0).tolist() == demand.tolist()
    per_unit = cost[np.ix_(starts, ends)]
    assert (plan * cost).sum() == per_unit[linear_sum_assignment(per_unit)].sum()
