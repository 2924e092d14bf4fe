"""Attacks that perturb a graph's edges before training, to measure robustness."""

from lvngsl.attacks.base import Attack, AttackInputs, NoAttack
from lvngsl.attacks.grouped import CommunityNoise, GlobalNoise
from lvngsl.attacks.local import LocalNoise
from lvngsl.attacks.prbcd import PRBCD
from lvngsl.attacks.uniform import UniformNoise

__all__ = ["PRBCD", "Attack", "AttackInputs", "CommunityNoise", "GlobalNoise", "LocalNoise", "NoAttack", "UniformNoise"]
