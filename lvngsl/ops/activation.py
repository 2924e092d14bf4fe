"""A nonlinearity followed by dropout, with masks from a counter hash instead of a generator."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from lvngsl.ops.backend import Primitive
from lvngsl.ops.hashing import compute_site_key, generate_random_bits
from lvngsl.ops.layout import BatchLayout

Nonlinearity = Literal["none", "relu", "elu", "gelu"]
DropoutRates = float | Tensor
"""One rate for all replicas, or a positive float64 ``[replicas]`` tensor, which the Numba backend does not support."""


class RandomSite(NamedTuple):
    """One draw of random numbers in a forward pass. ``seeds`` and ``steps`` are int64 ``[replicas]``."""

    seeds: Tensor
    steps: Tensor
    number: int

    def generate_bits(self, like: Tensor) -> Tensor:
        """Return 32 random bits per element of ``like``. Padding comes last, so it shifts no element's counter."""
        keys = (compute_site_key(*self, key_index)[:, None] for key_index in range(2))
        return generate_random_bits(torch.arange(like[0].numel(), device=like.device), *keys).view(like.shape)


class DropoutKeys:
    """The randomness of one training step: a function of each replica's seed and step count."""

    def __init__(self, seeds: Tensor, steps: Tensor, dropout_rates: Mapping[str, Tensor] | None = None) -> None:
        """``dropout_rates`` replaces the model's settings of the same names, for replicas of several trials."""
        self._seeds, self._steps, self._numbers = seeds, steps, itertools.count()
        self.dropout_rates = dropout_rates or {}

    def allocate_site(self) -> RandomSite:
        return RandomSite(self._seeds, self._steps, next(self._numbers))


class Activation(NamedTuple):
    nonlinearity: Nonlinearity = "none"
    rate: DropoutRates = 0.0
    site: RandomSite | None = None
    """None if nothing is dropped."""

    @classmethod
    def from_keys(cls, nonlinearity: Nonlinearity, rate: DropoutRates, keys: DropoutKeys | None) -> Activation:
        """Allocate a dropout site, unless ``rate`` is 0 or ``keys`` is None, as in evaluation."""
        if keys and (isinstance(rate, Tensor) or rate):
            return cls(nonlinearity, rate, keys.allocate_site())
        return cls(nonlinearity)

    def apply_portable(self, x: Tensor) -> Tensor:
        if self.nonlinearity != "none":
            x = getattr(functional, self.nonlinearity)(x)
        if self.site is None:
            return x
        rate = (x.new_ones(len(x), dtype=torch.float64) * self.rate).view(-1, 1, 1)
        is_kept = self.site.generate_bits(x) >= (rate * 2.0**32).long()
        return torch.where(is_kept, x * (1 / (1 - rate)).to(x.dtype), 0)


IDENTITY = Activation()


def fuse_activation(rows: BatchLayout, compute: Callable[[Activation], Tensor], activation: Activation) -> Tensor:
    """Return ``compute(activation)``, where ``compute`` is a primitive that ends in an activation.

    Fused kernels save only their output, which does not determine GELU's derivative, so GELU is a separate pass.
    """
    if activation.nonlinearity == "gelu":
        return apply_gelu(rows, compute(IDENTITY), activation)
    return compute(activation)


@Primitive
def apply_gelu(rows: BatchLayout, x: Tensor, activation: Activation) -> Tensor:
    """Apply an ``activation`` whose nonlinearity is GELU."""
    return activation.apply_portable(x)
