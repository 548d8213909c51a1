"""The backward pass. torch's engine needs the driver's streams, so its graph's nodes are called in order from here."""

from collections import defaultdict
from graphlib import TopologicalSorter

import torch
from torch.autograd.function import BackwardCFunction


@torch.no_grad()
def backward(loss):
    arrived = defaultdict(dict, {loss.grad_fn: {loss.output_nr: torch.ones_like(loss)}})
    for node in _from_the_loss(loss.grad_fn):
        if not (grads := arrived.pop(node, None)):
            continue
        for (target, slot), grad in zip(node.next_functions, _call(node, grads), strict=False):
            if target is not None and grad is not None:
                grad, sums = _fitted(grad, target._input_metadata[slot]), arrived[target]
                sums[slot] = sums[slot] + grad if slot in sums else grad


def _from_the_loss(root):
    """Each node comes after all that send it a gradient."""
    targets, unseen = {}, [root]
    while unseen:
        if (node := unseen.pop()) not in targets:
            targets[node] = [target for target, _ in node.next_functions if target is not None]
            unseen += targets[node]
    return reversed(list(TopologicalSorter(targets).static_order()))


def _call(node, grads):
    inputs = [grads.get(slot) for slot in range(len(node._input_metadata))]
    outputs = node.apply(*inputs) if isinstance(node, BackwardCFunction) else node(*inputs)
    return outputs if isinstance(outputs, (tuple, list)) else [outputs]


def _fitted(grad, wanted):
    """The engine undoes broadcasting and type promotion between nodes."""
    if grad.shape != tuple(wanted.shape):
        grad = grad.sum_to_size(wanted.shape)
    return grad.to(wanted.dtype)
