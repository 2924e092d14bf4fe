import pytest
import torch
from torch.nn import functional

from lvngsl import ops
from tests.networks import KERNELS, parametrize_backends


@parametrize_backends
@pytest.mark.parametrize("width", [1, 3, 40])
def test_cross_entropy_with_padding_matches_torch_per_replica(backend, width):
    torch.manual_seed(0)
    logits = (10 * torch.randn(3, 20, width)).requires_grad_()
    targets = torch.randint(-1, max(width, 2), (3, 20))
    targets[2] = -1
    losses, correct_counts = ops.cross_entropy(backend, logits.to(backend.device), targets.to(backend.device))

    expected, expected_counts = [], []
    for scores, labels in zip(logits[:2], targets[:2], strict=True):
        scores, labels = scores[labels >= 0], labels[labels >= 0]
        is_binary = width == 1
        expected.append(
            functional.binary_cross_entropy_with_logits(scores[:, 0], labels.float())
            if is_binary
            else functional.cross_entropy(scores, labels)
        )
        expected_counts.append(((scores[:, 0] > 0 if is_binary else scores.argmax(1)) == labels).sum().item())
    assert losses.tolist() == pytest.approx([*(loss.item() for loss in expected), 0], rel=1e-5)
    assert correct_counts.tolist() == [*expected_counts, 0]
    torch.testing.assert_close(torch.autograd.grad(losses.sum(), logits), torch.autograd.grad(sum(expected), logits))


@parametrize_backends
@pytest.mark.parametrize("width", [1, 3])
def test_cross_entropy_with_class_weights_matches_torch_per_replica(backend, width):
    """Replica 1 has a total weight below 1, replica 2 has no targets, and replica 3 has weights of 0."""
    torch.manual_seed(0)
    logits, targets = torch.randn(4, 20, width, requires_grad=True), torch.randint(-1, max(width, 2), (4, 20))
    weights = torch.rand(4, max(width, 2)) * torch.tensor([5, 0.01, 1, 0])[:, None]
    targets[2] = -1
    losses, _ = ops.cross_entropy(backend, *(tensor.to(backend.device) for tensor in (logits, targets, weights)))

    scores = functional.pad(logits, (1, 0)) if width == 1 else logits
    expected = [functional.cross_entropy(scores[i], targets[i], weights[i], ignore_index=-1) for i in range(2)]
    assert losses.tolist() == pytest.approx([*(loss.item() for loss in expected), 0, 0], rel=1e-5)
    torch.testing.assert_close(torch.autograd.grad(losses.sum(), logits), torch.autograd.grad(sum(expected), logits))


def test_cross_entropy_with_mismatched_class_weights_raises():
    with pytest.raises(TypeError, match=r"class_weights of shape \(1, 2\)"):
        ops.cross_entropy(KERNELS, torch.zeros(1, 3, 1), torch.zeros(1, 3, dtype=torch.int64), torch.ones(1, 1))


def test_cross_entropy_with_mismatched_logits_raises():
    with pytest.raises(TypeError, match="shape"):
        ops.cross_entropy(KERNELS, torch.zeros(1, 3, 3), torch.zeros(1, 5, dtype=torch.int64))
    with pytest.raises(ValueError, match="fewer logits"):
        ops.cross_entropy(KERNELS, torch.zeros(1, 2, 3), torch.tensor([[0, 7]]))
