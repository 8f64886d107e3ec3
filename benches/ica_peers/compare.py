"""Times unbabble's ICA beside scikit-learn, linfa-ica and python-picard, on one core.

    pip install scikit-learn python-picard
    cargo build --release --manifest-path benches/ica_peers/Cargo.toml
    python benches/ica_peers/compare.py benches/ica_peers/target/release/ica_peers

Times are processor seconds from samples to sources, the best of three for the quick contenders.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray
from picard import picard
from sklearn.decomposition import FastICA
from threadpoolctl import threadpool_limits

Array = NDArray[np.floating]
# Takes frames by channels, and gives seconds and the unmixing matrix.
Contender = Callable[[Array], tuple[float, Array]]


def rust(method: str, data: Array) -> tuple[float, Array]:
    channels = data.shape[1]
    with tempfile.NamedTemporaryFile() as file:
        data.astype("<f4").tofile(file.name)
        command = [sys.argv[1], method, str(channels), file.name]
        numbers = np.array(subprocess.check_output(command).split(), dtype=float)
    return numbers[0], numbers[1:].reshape(channels, channels)


def scikit_learn(precision: str, solver: str, data: Array) -> tuple[float, Array]:
    data = data.astype(precision)
    start = time.process_time()
    model = FastICA(whiten_solver=solver, random_state=0)
    model.fit_transform(data)
    return time.process_time() - start, model.components_


def python_picard(precision: str, ortho: bool, data: Array) -> tuple[float, Array]:
    data = np.ascontiguousarray(data.T, dtype=precision)
    start = time.process_time()
    # Its default tolerance of 1e-7 takes longer and separates no better.
    whitener, w, _ = picard(data, ortho=ortho, extended=False, tol=1e-3, random_state=0)
    return time.process_time() - start, w @ whitener


def separation_db(through: Array) -> float:
    """The mean over the outputs of the strongest source's power against the rest."""
    powers = through.astype(float) ** 2
    own = powers.max(axis=1)
    return float(np.mean(10 * np.log10(own / (powers.sum(axis=1) - own))))


CONTENDERS: dict[str, Contender] = {
    "unbabble fastica": partial(rust, "fastica"),
    "scikit-learn, defaults": partial(scikit_learn, "float64", "svd"),
    "scikit-learn, float32 and eigh": partial(scikit_learn, "float32", "eigh"),
    "linfa-ica, f32": partial(rust, "linfa"),
    "unbabble infomax": partial(rust, "infomax"),
    "picard": partial(python_picard, "float64", False),
    "picard, orthogonal": partial(python_picard, "float64", True),
}
SLOW = ("linfa", "picard")


def main() -> None:
    random = np.random.default_rng(0)
    for channels, frames in [(4, 500_000), (64, 100_000)]:
        mixing = random.normal(size=(channels, channels))
        data = random.laplace(size=(frames, channels)) @ mixing.T
        for name, contender in CONTENDERS.items():
            runs = [contender(data) for _ in range(1 if name.startswith(SLOW) else 3)]
            seconds = min(seconds for seconds, _ in runs)
            accuracy = separation_db(runs[0][1] @ mixing)
            print(
                f"{channels} x {frames}  {name:32}{seconds:8.3f} s{accuracy:7.1f} dB",
                flush=True,
            )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
