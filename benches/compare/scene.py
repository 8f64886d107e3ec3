"""A scene that examples/scenes.rs has written, and how well a separation of it went."""

import json
from dataclasses import dataclass
from pathlib import Path

import fast_bss_eval
import numpy as np
from numpy.typing import NDArray
from scipy.io import wavfile
from scipy.signal import resample_poly

Audio = NDArray[np.float64]  # channels by frames
# Everything is scored at this rate, and the peers run at it.
RATE_HZ = 16_000


def read(path: Path) -> Audio:
    """A float WAV file, at RATE_HZ."""
    rate_hz, frames = wavfile.read(path)
    channels = np.atleast_2d(frames.T).astype(np.float64)
    return np.asarray(resample_poly(channels, RATE_HZ, rate_hz, axis=1))


@dataclass(frozen=True)
class Scene:
    folder: Path
    mix: Audio
    talkers: Audio
    positions_m: list[list[float]]

    @classmethod
    def load(cls, folder: Path) -> "Scene":
        positions_m = json.loads((folder / "positions.json").read_text())
        return cls(folder, read(folder / "mix.wav"), read(folder / "talkers.wav"), positions_m)

    @property
    def seconds(self) -> float:
        return float(self.mix.shape[1] / RATE_HZ)

    def gain_db(self, outputs: Audio) -> float:
        """The talkers' mean gain in BSS-eval SDR over the first mic, in the scene's second half.

        Each talker gets the output that suits them best. The first mic stands in for missing outputs.
        """
        half = slice(self.mix.shape[1] // 2, self.mix.shape[1])
        talkers, mic = self.talkers[:, half], self.mix[0, half]
        heard = [output for output in outputs[:, half] if output.any()]
        heard += [mic] * (len(talkers) - len(heard))
        after = fast_bss_eval.sdr(talkers, np.array(heard))
        before = fast_bss_eval.sdr(talkers, np.array([mic] * len(talkers)))
        return float(np.mean(after - before))
