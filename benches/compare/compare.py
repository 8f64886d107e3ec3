"""Scores and times unbabble beside other separators. scripts/compare.sh builds and installs what it needs."""

import argparse
import subprocess
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import contenders
import matplotlib
from contenders import Contender
from matplotlib.figure import Figure
from scene import Scene

OURS, THEIRS = "#0072b2", "#999999"
# With 16 mics, FastMNMF2 takes over ten minutes for a scene.
MOST_FASTMNMF2_MICS = 8


@dataclass(frozen=True)
class Result:
    contender: str
    gain_db: float
    cores: float  # processor seconds for each second of audio


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("scripts/compare.sh", description="Compares separators.")
    parser.add_argument("--odas", type=Path, metavar="TREE", help="a built copy of introlab/odas")
    parser.add_argument("--scene", action="append", default=[], help="only this one; can be repeated")
    parser.add_argument("--seconds", type=int, default=30, help="each scene's length (default: 30)")
    parser.add_argument("--chart", type=Path, default=Path("target/compare.svg"), metavar="FILE")
    parser.add_argument("--build", type=Path, default=Path("target/release"), help=argparse.SUPPRESS)
    args = parser.parse_args()
    if not 2 <= args.seconds <= 600:
        parser.error("--seconds must be 2 to 600")
    if not args.chart.parent.is_dir():
        parser.error(f"there is no folder {args.chart.parent} for the chart")
    for part in [contenders.ODAS_PROGRAM, contenders.ODAS_CONFIG] if args.odas else []:
        if not (args.odas / part).is_file():
            parser.error(f"{args.odas} has no {part}: give the root of a built ODAS")
    return args


def line_up(program: Path, odas: Path | None, mics: int) -> dict[str, Contender]:
    ours = partial(contenders.unbabble, program)
    return {
        "unbabble, live": partial(ours, ["--live"]),
        "unbabble, live, low effort": partial(ours, ["--live", "--effort", "low"]),
        **({"ODAS, live": partial(contenders.odas, odas.resolve())} if odas else {}),
        "unbabble, whole file": partial(ours, []),
        "OverIVA, whole file": contenders.overiva,
        **({"FastMNMF2, whole file": contenders.fastmnmf2} if mics <= MOST_FASTMNMF2_MICS else {}),
    }


def draw(scenes: dict[str, list[Result]], path: Path) -> None:
    figure = Figure(figsize=(9.5, 0.5 + 1.9 * len(scenes)), layout="constrained")
    rows = figure.subplots(len(scenes), 2, sharex="col", sharey="row", squeeze=False)
    for (name, results), (gains, times) in zip(scenes.items(), rows, strict=True):
        names = [result.contender for result in results]
        colours = [OURS if name.startswith("unbabble") else THEIRS for name in names]
        bars = gains.barh(names, [result.gain_db for result in results], color=colours)
        gains.bar_label(bars, fmt="%.1f", padding=3)
        bars = times.barh(names, [result.cores for result in results], color=colours, log=True)
        times.bar_label(bars, fmt="%.3g", padding=3)
        gains.set_title(name, loc="left")
        gains.invert_yaxis()
        for axes in (gains, times):
            axes.margins(x=0.15)
            axes.spines[["top", "right"]].set_visible(False)
    rows[-1][0].set_xlabel("SDR gain in dB: more is better")
    rows[-1][1].set_xlabel("cores used, on a log scale: less is better")
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "unbabble"}):
        figure.savefig(path, format="svg", metadata={"Date": None})


def main() -> None:
    args = arguments()
    build = args.build.resolve()
    scenes: dict[str, list[Result]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        command = [build / "examples/scenes", scratch, str(args.seconds), *args.scene]
        if subprocess.run(command, check=False).returncode:
            raise SystemExit(2)
        print("| scene | contender | gain in dB | cores |\n|---|---|---|---|")
        for scene in sorted(map(Scene.load, sorted(Path(scratch).iterdir())), key=lambda s: len(s.mix)):
            for name, contender in line_up(build / "unbabble", args.odas, len(scene.mix)).items():
                outputs, seconds = contender(scene)
                result = Result(name, scene.gain_db(outputs), seconds / scene.seconds)
                scenes.setdefault(scene.folder.name, []).append(result)
                figures = f"{result.gain_db:.1f} | {result.cores:.4f}"
                print(f"| {scene.folder.name} | {name} | {figures} |", flush=True)
    draw(scenes, args.chart)
    print(f"\nThe chart is {args.chart}")


if __name__ == "__main__":
    main()
