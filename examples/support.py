"""What the examples share: their common options, their checks, and the writing of pictures."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageColor

import tack


def parser_for(description: str | None, output: str) -> argparse.ArgumentParser:
    """Make a parser with --device and --output. An example adds its own options, and calls `start`."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", help="such as cpu, cuda or opencl; `tack devices` lists them")
    parser.add_argument("--output", type=Path, default=Path("out", output), help="default: %(default)s")
    return parser


def start(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """Read the command line, and make its device the default."""
    options = parser.parse_args()
    try:
        tack.set_default_device(options.device)
        device = tack.get_default_device()
    except (tack.DeviceUnavailable, ValueError) as error:
        raise SystemExit(str(error)) from None
    print(f"Running on {device} ({device.name})")
    return options


def at_least(least: int) -> Callable[[str], int]:
    """Give the type of an option that counts something."""

    def count(text: str) -> int:
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"must be at least {least}")
        return int(text)

    return count


def check(what: str, error: float, limit: float) -> None:
    """Report an error, and end the program if it is over its limit, or NaN."""
    if not error <= limit:
        raise SystemExit(f"FAILED: {what} is {error:.2g}, over the limit of {limit:g}")
    print(f"Checked: {what} is {error:.2g} (limit {limit:g})")


def palette(*colors: str) -> np.ndarray:
    """Give 256 rows of red, green and blue, from 0 to 1, that blend evenly through some colors."""
    stops = np.array([ImageColor.getrgb(color) for color in colors]) / 255
    places = np.linspace(0, len(colors) - 1, 256)
    return np.stack([np.interp(places, range(len(colors)), channel) for channel in stops.T], 1).astype(np.float32)


def picture(rgb: np.ndarray) -> Image.Image:
    """Make a picture from rows of pixels whose channels run from 0 to 1."""
    return Image.fromarray((np.clip(rgb, 0, 1) * 255 + 0.5).astype(np.uint8))


def save(path: Path, frames: Sequence[Image.Image], frames_a_second: float = 25) -> None:
    """Write an animation if the path ends in .gif or .webp, and otherwise the last frame alone."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix in (".gif", ".webp"):
        frames[0].save(path, save_all=True, append_images=frames[1:], duration=1000 / frames_a_second, loop=0)
    else:
        frames[-1].save(path)
    print(f"Wrote {path}")
