"""Bias, nonlinearity and dropout: the epilogue of the aggregation and matrix product kernels, or a separate pass."""

import math
from typing import Any, NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from lvngsl.ops.activation import IDENTITY, Activation
from lvngsl.ops.layout import BatchLayout
from lvngsl.ops.triton.hashing import generate_random_bits, load_site_keys
from lvngsl.ops.triton.launch import count_blocks, launch, round_block
from lvngsl.ops.triton.layout import get_constant, get_counts

_SQRT_HALF, _DENSITY_AT_ZERO = tl.constexpr(math.sqrt(0.5)), tl.constexpr(1 / math.sqrt(2 * math.pi))


class Epilogue(NamedTuple):
    bias: Tensor | None = None
    is_per_row: bool = False
    activation: Activation = IDENTITY

    def get_arguments(self, rows: BatchLayout) -> dict[str, Any]:
        """Return the keyword arguments that a kernel passes on to ``apply_epilogue``."""
        return {"bias": self.bias, "IS_PER_ROW": self.is_per_row, **encode_activation(rows, self.activation)}


NO_EPILOGUE = Epilogue()


def encode_activation(rows: BatchLayout, activation: Activation) -> dict[str, Any]:
    nonlinearity, rates, site = activation
    if site is None:
        return {"seeds": None, "steps": None, "rates": None, "site": 0, "NONLINEARITY": nonlinearity}
    if not isinstance(rates, Tensor):
        rates = get_constant(rows.backend, rates, len(rows.ids), torch.float64)
    return {"seeds": site.seeds, "steps": site.steps, "rates": rates, "site": site.number, "NONLINEARITY": nonlinearity}


def is_identity(activation: Activation) -> bool:
    return activation.nonlinearity == "none" and activation.site is None


def activate(rows: BatchLayout, x: Tensor, epilogue: Epilogue) -> Tensor:
    out, tile = torch.empty_like(x), choose_tile(x.shape[2])
    grid = count_blocks(rows.size, tile["BLOCK_ROWS"]), count_blocks(x.shape[2], tile["BLOCK_WIDTH"]), len(x)
    launch(_activate_kernel, grid, x, out, get_counts(rows), rows.size, **epilogue.get_arguments(rows), **tile)
    return out


def backpropagate_epilogue(
    rows: BatchLayout, grad: Tensor, out: Tensor | None, activation: Activation, sums_rows: bool
) -> tuple[Tensor, Tensor | None]:
    """Return the gradient before the activation and, with ``sums_rows``, that of a bias that all rows share."""
    if is_identity(activation) and not sums_rows:
        return grad, None
    (replica_count, size, width), tile = grad.shape, choose_tile(grad.shape[2])
    chunk_size = 4 * tile["BLOCK_ROWS"]
    grid = count_blocks(size, chunk_size), count_blocks(width, tile["BLOCK_WIDTH"]), replica_count
    grad_hidden = None if is_identity(activation) else torch.empty_like(grad)
    partials = grad.new_empty(replica_count, grid[0], 1, width) if sums_rows else None
    options = encode_activation(rows, activation) | tile | {"CHUNK_SIZE": chunk_size}
    launch(_backward_kernel, grid, grad, out, grad_hidden, partials, get_counts(rows), size, **options)
    return grad if grad_hidden is None else grad_hidden, sum_partials(partials)


def sum_partials(partials: Any) -> Any:
    """Sum ``[replicas, chunks, ...]`` over the chunks of rows, instead of atomic additions. None stays None."""
    return None if partials is None else partials[:, 0] if partials.shape[1] == 1 else partials.sum(1)


def choose_tile(width: int, max_width: int = 128) -> dict[str, int]:
    """Return the tile of an elementwise kernel."""
    block_width = round_block(width, maximum=max_width)
    return {"WIDTH": width, "BLOCK_WIDTH": block_width, "BLOCK_ROWS": round_block(2048 // block_width, maximum=512)}


@triton.jit
def _compute_normal_cdf(x):
    return 0.5 + 0.5 * tl.erf(x * _SQRT_HALF)


@triton.jit
def _apply_dropout(x, elements, replica, seeds, steps, rates, site):
    rate = tl.load(rates + replica)
    first_key, second_key = load_site_keys(seeds, steps, site, replica)
    is_kept = generate_random_bits(elements.to(tl.uint32), first_key, second_key) >= (rate * 4294967296.0).to(tl.uint32)
    return tl.where(is_kept, x * (1 / (1 - rate)).to(tl.float32), 0.0)


@triton.jit
def apply_epilogue(
    x, out, replica, rows, columns, count, size, bias, seeds, steps, rates, site,
    WIDTH: tl.constexpr, IS_PER_ROW: tl.constexpr, NONLINEARITY: tl.constexpr,
):  # fmt: skip
    """Store the tile ``x`` in ``out``. ``rows`` is a column of indices, and ``columns`` is a row of them."""
    elements, first = rows.to(tl.int64) * WIDTH + columns, replica * size * WIDTH
    if bias is not None:
        if IS_PER_ROW:
            x += tl.load(bias + first + elements, (rows < count) & (columns < WIDTH), 0.0)
        else:
            x += tl.load(bias + replica * WIDTH + columns, columns < WIDTH, 0.0)
    if NONLINEARITY == "relu":
        x = tl.where(x <= 0, 0.0, x)  # keeps NaN, so that divergence reaches the loss
    elif NONLINEARITY == "elu":
        x = tl.where(x < 0, tl.exp(tl.minimum(x, 0.0)) - 1, x)
    elif NONLINEARITY == "gelu":
        x *= _compute_normal_cdf(x)
    if rates is not None:
        x = _apply_dropout(x, elements, replica, seeds, steps, rates, site)
    tl.store(out + first + elements, tl.where(rows < count, x, 0.0), (rows < size) & (columns < WIDTH))


@triton.jit
def load_grad_hidden(
    grad, out, replica, rows, columns, count, size, seeds, steps, rates, site,
    WIDTH: tl.constexpr, NONLINEARITY: tl.constexpr,
):  # fmt: skip
    """Return a tile of the gradient before the activation, from the gradient after it and the output.

    For GELU, ``out`` is the input of the activation instead.
    """
    elements, first = rows.to(tl.int64) * WIDTH + columns, replica * size * WIDTH
    is_real = (rows < count) & (columns < WIDTH)
    x, kept_fraction = tl.load(grad + first + elements, is_real, 0.0), 1.0
    if rates is not None:
        kept_fraction = (1 - tl.load(rates + replica)).to(tl.float32)
    if NONLINEARITY == "relu":  # a positive output was neither clipped nor dropped, so no mask is needed
        x = tl.where(tl.load(out + first + elements, is_real, 0.0) > 0, x * (1 / kept_fraction), 0.0)
    else:
        if NONLINEARITY == "elu":
            x *= tl.minimum(tl.load(out + first + elements, is_real, 0.0) * kept_fraction + 1, 1.0)
        elif NONLINEARITY == "gelu":
            hidden = tl.load(out + first + elements, is_real, 0.0)
            x *= _compute_normal_cdf(hidden) + hidden * _DENSITY_AT_ZERO * tl.exp(-0.5 * hidden * hidden)
        if rates is not None:
            x = _apply_dropout(x, elements, replica, seeds, steps, rates, site)
    return x


@triton.jit(do_not_specialize=["size", "site"])
def _activate_kernel(
    x, out, counts, size, bias, seeds, steps, rates, site,
    WIDTH: tl.constexpr, IS_PER_ROW: tl.constexpr, NONLINEARITY: tl.constexpr,
    BLOCK_ROWS: tl.constexpr, BLOCK_WIDTH: tl.constexpr,
):  # fmt: skip
    replica = tl.program_id(2).to(tl.int64)
    rows = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    columns = tl.program_id(1) * BLOCK_WIDTH + tl.arange(0, BLOCK_WIDTH)[None, :]
    count = tl.load(counts + replica)
    tile = tl.load(x + (replica * size + rows) * WIDTH + columns, (rows < count) & (columns < WIDTH), 0.0)
    apply_epilogue(
        tile, out, replica, rows, columns, count, size, bias, seeds, steps, rates, site, WIDTH, IS_PER_ROW, NONLINEARITY
    )


@triton.jit(do_not_specialize=["size", "site"])
def _backward_kernel(
    grad, out, grad_hidden, partials, counts, size, seeds, steps, rates, site,
    WIDTH: tl.constexpr, NONLINEARITY: tl.constexpr,
    CHUNK_SIZE: tl.constexpr, BLOCK_ROWS: tl.constexpr, BLOCK_WIDTH: tl.constexpr,
):  # fmt: skip
    chunk, replica = tl.program_id(0), tl.program_id(2).to(tl.int64)
    columns = tl.program_id(1) * BLOCK_WIDTH + tl.arange(0, BLOCK_WIDTH)[None, :]
    count, total = tl.load(counts + replica), tl.zeros((BLOCK_ROWS, BLOCK_WIDTH), tl.float32)
    for start in range(0, CHUNK_SIZE, BLOCK_ROWS):
        rows = chunk * CHUNK_SIZE + start + tl.arange(0, BLOCK_ROWS)[:, None]
        tile = load_grad_hidden(
            grad, out, replica, rows, columns, count, size, seeds, steps, rates, site, WIDTH, NONLINEARITY
        )
        total += tile
        if grad_hidden is not None:
            tl.store(grad_hidden + (replica * size + rows) * WIDTH + columns, tile, (rows < size) & (columns < WIDTH))
    if partials is not None:
        partials += (replica * tl.num_programs(0) + chunk) * WIDTH
        tl.store(partials + columns, tl.sum(total, 0, keep_dims=True), columns < WIDTH)
