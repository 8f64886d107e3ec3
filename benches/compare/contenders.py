"""Each contender takes a scene, and gives its outputs and the processor seconds that they cost."""

import re
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pyroomacoustics
from numpy.typing import NDArray
from scene import RATE_HZ, Audio, Scene, read
from scipy.signal import ShortTimeFFT

Contender = Callable[[Scene], tuple[Audio, float]]
Spectra = NDArray[np.complex128]  # spectra by bins by channels

WINDOW_FRAMES = 4096
ODAS_PROGRAM = "build/bin/odaslive"
ODAS_CONFIG = "config/odaslive/respeaker_usb_4_mic_array.cfg"
ODAS_SLOTS = 4
# A little less than its delay of one window: the score forgives a late output, but not an early one.
ODAS_DELAY_FRAMES = 248


def timed(command: Sequence[str | Path], folder: str) -> float:
    """Runs a program, and gives the processor seconds of all its threads."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    ended = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if ended.returncode:
        raise SystemExit(f"{command[0]} failed:\n{ended.stdout}{ended.stderr}")
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def unbabble(program: Path, flags: Sequence[str], scene: Scene) -> tuple[Audio, float]:
    """The whole command at the scene's own rate, with start-up, reading and writing."""
    with tempfile.TemporaryDirectory() as folder:
        files = [scene.folder / "mix.wav", "-o", "out.wav"]
        command = [program, "separate", *files, "--talkers", str(len(scene.talkers)), *flags]
        seconds = timed([str(word) for word in command], folder)
        return read(Path(folder, "out.wav")), seconds


def per_bin(separate: Callable[[Spectra], Spectra], scene: Scene) -> tuple[Audio, float]:
    """The STFT, a method and the inverse. Imports, files and resampling are not timed."""
    np.random.seed(1)  # noqa: NPY002 - pyroomacoustics draws from the global generator.
    stft = ShortTimeFFT.from_window("hann", RATE_HZ, WINDOW_FRAMES, WINDOW_FRAMES * 3 // 4)
    started = time.process_time()
    spectra = stft.stft(scene.mix).T
    # The methods' floors are absolute, and expect bins of about unit power.
    level = spectra.std()
    separated = separate(np.ascontiguousarray(spectra / level)) * level
    outputs = stft.istft(separated.T, k1=scene.mix.shape[1])
    return outputs, time.process_time() - started


def overiva(scene: Scene) -> tuple[Audio, float]:
    options = {"n_src": len(scene.talkers), "n_iter": 40, "model": "gauss"}
    return per_bin(lambda spectra: pyroomacoustics.bss.auxiva(spectra, **options), scene)


def fastmnmf2(scene: Scene) -> tuple[Audio, float]:
    options = {"n_src": len(scene.talkers), "n_iter": 60}
    return per_bin(lambda spectra: pyroomacoustics.bss.fastmnmf2(spectra, **options), scene)


def odas_config(shipped: str, scene: Scene) -> str:
    """Its settings for a ReSpeaker, with the scene's mics, and files in place of the card and sockets."""
    config = re.sub("#.*", "", shipped)

    def put(name: str, old: str, new: str) -> None:
        nonlocal config
        config, count = re.subn(rf"(\b{name}\s*[:=]\s*){old}", rf"\g<1>{new}", config)
        if not count:
            raise SystemExit(f"{ODAS_CONFIG} has no `{name}` of the expected form")

    rest = f"sigma2 = {(0.0,) * 9}; direction = (0.0, 0.0, 1.0); angle = (80.0, 100.0);"
    mics = [f"{{ mu = ({x:f}, {y:f}, 0.0); {rest} }}" for x, y in scene.positions_m]
    put("mics", r"\((\s*\{[^}]*\},?)+\s*\)", f"({', '.join(mics)})")
    put("nChannels", r"\d+", str(len(mics)))
    put("map", r"\([^)]*\)", str(tuple(range(1, len(mics) + 1))))
    put("nBits", r"\d+", "32")
    put("interface", r'\{\s*type = "soundcard"[^}]*\}', '{ type = "file"; path = "mix.raw"; }')
    put("interface", r'\{\s*type = "socket"[^}]*\}', '{ type = "file"; path = "/dev/null"; }')
    return config


def odas(tree: Path, scene: Scene) -> tuple[Audio, float]:
    """Its linear output, on one thread. It is told where the mics are."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "scene.cfg").write_text(odas_config((tree / ODAS_CONFIG).read_text(), scene))
        padded = np.pad(scene.mix, [(0, 0), (0, 8 * ODAS_DELAY_FRAMES)])
        (padded.T * 2**31).astype("<i4").tofile(Path(folder, "mix.raw"))
        seconds = timed([tree / ODAS_PROGRAM, "-s", "-c", "scene.cfg"], folder)
        frames = np.fromfile(Path(folder, "separated.raw"), "<i4").reshape(-1, ODAS_SLOTS)
    return frames[ODAS_DELAY_FRAMES:].T / 2.0**31, seconds
