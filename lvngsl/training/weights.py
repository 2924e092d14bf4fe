"""A network's parameters and buffers as a dictionary of tensors."""

import copy

from torch import Tensor, nn

from lvngsl.models.network import Network

Weights = dict[str, Tensor]


def get_state_tensors(network: Network) -> Weights:
    """Return views, which follow the network as it is trained in place."""
    return {name: value.detach() for name, value in (*network.named_parameters(), *network.named_buffers())}


def copy_network_with_state(network: Network, weights: Weights) -> Network:
    """Return a copy of ``network`` that holds ``weights``, whatever their shapes."""
    replacements = {id(old): weights[name] for name, old in network.named_buffers()}
    for name, old in network.named_parameters():
        replacements[id(old)] = nn.Parameter(weights[name], old.requires_grad)
    return copy.deepcopy(network, memo=replacements)
