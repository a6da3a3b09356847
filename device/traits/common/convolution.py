"""A convolutional layer of a neural network, run as matrix products. Feature maps are (rows, columns, channels)."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Tensor = NDArray[np.float32]

BAND = 1024  # windows that are copied out at once, so that they stay in the processor's cache


@dataclass(frozen=True, repr=False)
class Convolution:
    """The weights of one layer, whose windows are `side` cells square."""

    side: int
    weights: Tensor
    """(side × side × inputs, outputs)."""
    bias: Tensor

    def __call__(self, maps: Tensor, stride: int, margin: int) -> Tensor:
        """`margin` cells of zeros are put round the maps first."""
        padded = np.zeros((maps.shape[0] + 2 * margin, maps.shape[1] + 2 * margin, maps.shape[2]), np.float32)
        padded[margin : margin + maps.shape[0], margin : margin + maps.shape[1]] = maps
        windows = sliding_window_view(padded, (self.side, self.side, maps.shape[2]))[::stride, ::stride]
        out, rows = np.empty((*windows.shape[:2], len(self.bias)), np.float32), -(-BAND // windows.shape[1])
        for top in range(0, len(out), rows):
            band = windows[top : top + rows].reshape(-1, len(self.weights))
            np.matmul(band, self.weights, out=out[top : top + rows].reshape(len(band), -1))
        out += self.bias
        return out
