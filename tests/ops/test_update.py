import numpy as np
import pytest
import torch

from lvngsl.ops import update
from tests.networks import KERNELS, parametrize_backends


@parametrize_backends
@pytest.mark.parametrize("optimizer", ["adam", "adamw", "sgd"])
def test_optimizer_step_with_mask_matches_torch_per_replica(backend, optimizer):
    """The second replica has another learning rate. It is masked, with a NaN gradient, at every third step."""
    torch.manual_seed(0)
    rates, initial = np.array([0.1, 0.003]), torch.randn(2, 5, 7)
    actual, moments = (
        initial.clone().to(backend.device),
        [torch.zeros(2, 5, 7, device=backend.device) for _ in range(2)],
    )
    expected = [row.clone().requires_grad_() for row in initial]
    optimizer_class = {"adam": torch.optim.Adam, "adamw": torch.optim.AdamW, "sgd": torch.optim.SGD}[optimizer]
    options = {"momentum": 0.8} if optimizer == "sgd" else {}
    optimizers = [
        optimizer_class([parameter], lr, weight_decay=0.05, **options)
        for parameter, lr in zip(expected, rates, strict=True)
    ]
    steps = np.zeros(2, int)
    for step in range(12):
        gradient, active_mask = torch.randn(2, 5, 7), np.array([True, step % 3 > 0])
        steps += active_mask
        settings = update.StepSettings(*map(backend.tensor, (active_mask, steps.copy(), rates, np.full(2, 0.05))))
        gradients = [gradient.where(torch.tensor(active_mask)[:, None, None], torch.nan).to(backend.device)]
        if optimizer != "sgd":
            update.adam(
                update.TensorGroups(backend, 2, [(actual, *moments)]), gradients, settings, optimizer == "adamw"
            )
        else:
            update.sgd(update.TensorGroups(backend, 2, [(actual, moments[0])]), gradients, settings, 0.8)
        for replica in np.flatnonzero(active_mask):
            expected[replica].grad = gradient[replica]
            optimizers[replica].step()
    torch.testing.assert_close(actual.cpu(), torch.stack(expected))


def create_gradients():
    """Replica 0 exceeds a norm of 2, replica 1 does not, replica 2 is zero, and replica 3 has a NaN."""
    generator, scales = torch.Generator().manual_seed(0), torch.tensor([1, 0.01, 0, 1]).view(-1, 1, 1)
    gradients = [scales * torch.randn(4, *shape, generator=generator) for shape in [(13, 11), (1, 3), (2, 64)]]
    gradients[1][3, 0, 0] = torch.nan
    return gradients


@parametrize_backends
def test_clip_gradients_matches_torch_per_replica(backend):
    gradients = create_gradients()
    groups = update.TensorGroups(backend, 4, [])
    clipped = update.clip_gradients(groups, [gradient.to(backend.device) for gradient in gradients], 2.0)
    for replica in range(4):
        parameters = [torch.zeros_like(gradient[replica]) for gradient in gradients]
        for parameter, gradient in zip(parameters, gradients, strict=True):
            parameter.grad = gradient[replica].clone()
        torch.nn.utils.clip_grad_norm_(parameters, 2.0)
        actual, expected = [tensor[replica].cpu() for tensor in clipped], [tensor.grad for tensor in parameters]
        torch.testing.assert_close(actual, expected, equal_nan=replica == 3)


def test_clip_gradients_without_replica_axis_is_bitwise_equal_to_stacked():
    gradients = create_gradients()
    stacked = update.clip_gradients(update.TensorGroups(KERNELS, 4, []), gradients, 2.0)
    alone = update.clip_gradients(update.TensorGroups(KERNELS, 1, []), [gradient[0] for gradient in gradients], 2.0)
    torch.testing.assert_close(alone, [gradient[0] for gradient in stacked], rtol=0, atol=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_adam_on_numba_updates_a_strided_parameter_of_any_dtype(dtype):
    base, gradient = torch.zeros(4, 2, dtype=dtype), torch.tensor([1, -1, -1, 1], dtype=dtype)
    groups = update.TensorGroups(KERNELS, 1, [(base[:, 0], torch.zeros_like(gradient), torch.zeros_like(gradient))])
    settings = [[True], [1], np.array([0.1]), np.array([0.0])]
    update.adam(groups, [gradient], update.StepSettings(*map(torch.tensor, settings)))
    torch.testing.assert_close(base, torch.stack([-0.1 * gradient, 0 * gradient], dim=1), rtol=0, atol=1e-5)
