"""Fits `device/traits/finger/enhancement.npz`: python -m sim.ridge_network DATA

It needs PyTorch 2.9 or later, which the door does not. The first round learns from generated ridges alone. Each later
round adds recorded prints, whose ridges are labelled by the network so far. Those are every other finger of each set
but the held-out one, so the remaining fingers can show whether it has learnt more than its examples.
"""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from device.traits.finger import enhancement
from device.traits.finger.enhancement import LAYERS, network
from sim.bench.common import sets
from sim.ridge_network import labels
from sim.ridge_network.examples import Examples

STEPS = 3_000, 4_000, 6_000, 20_000  # in each round
BATCH = 8
GENERATED, FIRST_SEED = 25, 70_000
RATE = 0.002


def fit(data: Path) -> None:
    """Writes the weights after each round, so that the door's own extractor labels the next round's prints."""
    torch.manual_seed(0)
    sources = (found for name, found in sets.finger_sets(data).items() if name != sets.HELD_OUT)
    fingers = [finger for found in sources for finger in found[::2]]
    generated = [labels.generated(FIRST_SEED + n) for n in range(GENERATED)]
    parameters = dict(_first_parameters())
    for number, steps in enumerate(STEPS):
        recorded = [known for finger in fingers for known in labels.recorded(finger)] if number else []
        _train(parameters, Examples(generated + recorded, seed=number), steps)
        np.savez(enhancement.WEIGHTS, **{name: values.detach().half().numpy() for name, values in parameters.items()})
        enhancement.convolutions.cache_clear()


def _first_parameters() -> Iterator[tuple[str, torch.Tensor]]:
    for name, layer in LAYERS.items():
        inputs, outputs = layer.side**2 * layer.inputs, layer.enlargement**2 * layer.outputs
        yield name, (torch.randn(inputs, outputs) * 0.6 / inputs**0.5).requires_grad_()
        yield f"{name}_bias", torch.zeros(outputs, requires_grad=True)


def _train(parameters: dict[str, torch.Tensor], examples: Examples, steps: int) -> None:
    """Least squares, so that the output shrinks towards 0 as the ridges become less certain."""
    matrices, biases = ([one for one in parameters.values() if one.ndim == axes] for axes in (2, 1))
    optimisers = [
        torch.optim.Muon(matrices, weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
        torch.optim.Adam(biases),
    ]
    for step in sets.progress(range(steps), "fitting"):
        signal, clean, weight = torch.from_numpy(np.array([examples.draw() for _ in range(BATCH)])).split(1, dim=1)
        with torch.autocast("cpu", torch.bfloat16):
            found = network(partial(_apply, parameters), signal)
        ((weight * (found - clean) ** 2).sum() / weight.sum()).backward()
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = RATE * min((step + 1) / 100, 1 - step / steps)
            optimiser.step()
            optimiser.zero_grad()


def _apply(parameters: dict[str, torch.Tensor], name: str, maps: torch.Tensor) -> torch.Tensor:
    """One layer, as `enhancement` runs it, but on maps of (patch, channel, row, column)."""
    layer = LAYERS[name]
    kernels = parameters[name].view(layer.side, layer.side, layer.inputs, -1).permute(3, 2, 0, 1)
    maps = maps.contiguous(memory_format=torch.channels_last)
    out = functional.conv2d(maps, kernels, parameters[f"{name}_bias"], layer.stride, layer.margin)
    if (factor := layer.enlargement) == 1:
        return functional.relu(out)
    patches, _, rows, columns = out.shape
    squares = out.permute(0, 2, 3, 1).reshape(patches, rows, columns, factor, factor, -1).swapaxes(2, 3)
    return squares.reshape(patches, rows * factor, columns * factor, -1).permute(0, 3, 1, 2)


if __name__ == "__main__":
    fit(Path(sys.argv[1]))
