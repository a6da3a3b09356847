"""Tells a live face from a photograph or a screen, with Minivision's MiniFASNetV2 run as numpy matrix products.

The network sees the face with its surroundings, where the edge of a print or a phone shows. Feature maps are (rows,
columns, channels).
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from device.traits.face import models
from device.traits.face.checkpoint import read_tensors
from device.traits.face.colour import is_grey
from device.traits.face.detectors import Box
from device.traits.face.light import Image
from device.traits.face.network import Tensor

SIDE = 80
SURROUNDINGS = 2.7
"""The network's view is this many times as wide and as high as the face's box."""
LIVE_CLASS = 1
THRESHOLD = 0.5
NORMALISATION_EPSILON = 1e-5
STAGES = (("conv_23", "conv_3", 4), ("conv_34", "conv_4", 6), ("conv_45", "conv_5", 2))
"""For each stage: the block that halves the maps, the residual blocks that follow it, and how many those are."""

Weights = Mapping[str, Tensor]


@dataclass(frozen=True)
class Layer:
    """A convolution with its batch normalisation folded in, and then a PReLU if it has slopes."""

    weights: Tensor
    """(rows, columns, inputs, outputs). A depthwise layer, which filters each channel by itself, has one input."""
    bias: Tensor
    slopes: Tensor | None

    @classmethod
    def named(cls, name: str, weights: Weights) -> "Layer":
        scale, bias = _normalisation(f"{name}.bn", weights)
        filters = np.ascontiguousarray(weights[f"{name}.conv.weight"].transpose(2, 3, 1, 0) * scale)
        return cls(filters, bias, weights.get(f"{name}.prelu.weight"))

    def __call__(self, maps: Tensor, stride: int = 1) -> Tensor:
        side, _, inputs, outputs = self.weights.shape
        if side == 1:
            out = (maps.reshape(-1, inputs) @ self.weights[0, 0]).reshape(*maps.shape[:2], outputs)
        else:
            if side == 3:  # The last layer's 5×5 filter covers its maps exactly, and has no padding.
                maps, inner = np.zeros((len(maps) + 2, len(maps) + 2, maps.shape[2]), np.float32), maps
                maps[1:-1, 1:-1] = inner
            windows = sliding_window_view(maps, (side, side, maps.shape[2]))[::stride, ::stride, 0]
            if inputs == 1:
                out = np.einsum("yxijc,ijc->yxc", windows, self.weights[:, :, 0])
            else:
                out = np.tensordot(windows, self.weights, 3)
        out += self.bias
        if self.slopes is not None:
            out += np.minimum(out, 0) * (self.slopes - 1)
        return np.asarray(out, np.float32)


class Block:
    """A bottleneck: it widens the maps, filters each channel, and narrows them again."""

    def __init__(self, name: str, weights: Weights) -> None:
        self._widen, self._filter, self._narrow = (
            Layer.named(f"{name}.{part}", weights) for part in ("conv", "conv_dw", "project")
        )

    def __call__(self, maps: Tensor, stride: int = 1) -> Tensor:
        return self._narrow(self._filter(self._widen(maps), stride))


class LivenessNetwork:
    """Judges whether a face in a colour picture was really in front of the camera."""

    def __init__(self, weights: Weights) -> None:
        self._stem = Layer.named("conv1", weights), Layer.named("conv2_dw", weights)
        self._stages = [
            (Block(halving, weights), [Block(f"{residual}.model.{number}", weights) for number in range(count)])
            for halving, residual, count in STAGES
        ]
        self._head = Layer.named("conv_6_sep", weights), Layer.named("conv_6_dw", weights)
        scale, shift = _normalisation("bn", weights)
        self._classes = weights["prob.weight"] @ (scale[:, None] * weights["linear.weight"])
        self._class_bias = weights["prob.weight"] @ shift

    @classmethod
    def load(cls, models_dir: Path) -> "LivenessNetwork":
        tensors = read_tensors(models.read(models_dir, models.LIVENESS))
        return cls({name.removeprefix("module."): tensor for name, tensor in tensors.items()})

    def passes(self, picture: Image, box: Box) -> bool:
        """Whether the face in the box is judged live. The network knows only colour, so a grey picture passes."""
        return is_grey(picture) or self.chance_live(surroundings(picture, box)) >= THRESHOLD

    def chance_live(self, view: Image) -> float:
        """For an RGB view of SIDE × SIDE pixels. The network itself takes BGR, from 0 to 255."""
        maps = self._stem[1](self._stem[0](view[..., ::-1].astype(np.float32), 2))
        for halving, residuals in self._stages:
            maps = halving(maps, 2)
            for block in residuals:
                maps = maps + block(maps)
        logits = self._classes @ self._head[1](self._head[0](maps)).ravel() + self._class_bias
        odds = np.exp(logits - logits.max())
        return float(odds[LIVE_CLASS] / odds.sum())


def surroundings(picture: Image, box: Box) -> Image:
    """The network's view of a face. As in its training, the view is shrunk and moved to stay inside the picture."""
    size, whole = np.array(box[2:]), np.array(picture.shape[1::-1])
    span = size * min(SURROUNDINGS, *(whole / size))
    corner = np.clip(np.array(box[:2]) + (size - span) / 2, 0, whole - span)
    (left, top), (right, bottom) = corner.round().astype(int), (corner + span).round().astype(int)
    return np.asarray(cv2.resize(picture[top:bottom, left:right], (SIDE, SIDE)), np.uint8)


def _normalisation(name: str, weights: Weights) -> tuple[Tensor, Tensor]:
    """A batch normalisation, as a scale and a shift for each channel."""
    scale = weights[f"{name}.weight"] / np.sqrt(weights[f"{name}.running_var"] + np.float32(NORMALISATION_EPSILON))
    shift = weights[f"{name}.bias"] - weights[f"{name}.running_mean"] * scale
    return scale.astype(np.float32), shift.astype(np.float32)
