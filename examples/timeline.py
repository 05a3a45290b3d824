"""Sharpens three images with the pipeline of benchmark b8, and draws what the scheduler did."""

import argparse
from pathlib import Path

import numpy as np

import polykern as pk

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("files", nargs="*", help="each ends in .svg, .json, .dot or .txt")
parser.add_argument("--side", type=int, default=4096, help="of an image, in pixels")
arguments = parser.parse_args()
side, pixels = arguments.side, arguments.side**2

module = pk.buildmodule((Path(__file__).parents[1] / "benchmarks/kernels/b8.cu").read_text())
tiles = (min(64, side // 32 + 1), min(64, side // 8 + 1)), (32, 8)
blur, sobel = module.kernel("blur")(*tiles, 4 * 5 * 5), module.kernel("sobel")(*tiles)
maximum, minimum, stretch, unsharp, blend = (
    module.kernel(name)(min(1024, pixels // 256 + 1), 256)
    for name in ("maximum", "minimum", "stretch", "unsharp", "blend")
)


def gaussian(diameter: int, sigma: float) -> pk.Array:
    line = np.exp(-((np.arange(diameter) - diameter / 2) ** 2) / (2 * sigma**2))
    return pk.array(np.outer(line, line) / line.sum() ** 2, "float")


def new_images(count: int) -> list[pk.Array]:
    return [pk.eval(f"float[{side}][{side}]") for _ in range(count)]


small, large, soft, fine, coarse, sharp, mixed = new_images(7)
blurs = [(small, gaussian(3, 1)), (large, gaussian(5, 10)), (soft, gaussian(3, 5))]
low, high = pk.eval("float[1]"), pk.eval("float[1]")
images, outs = new_images(3), new_images(3)
photos = np.random.default_rng(0).random((3, side, side), dtype=np.float32)
results = np.empty_like(photos)


def sharpen(out: pk.Array, image: pk.Array) -> None:
    for blurred, weights in blurs:
        blur(blurred, image, side, weights, len(weights))
    sobel(fine, small, side)
    sobel(coarse, large, side)
    unsharp(sharp, image, soft, 0.5, pixels)
    low[0] = high[0] = 0
    maximum(high, coarse, pixels)
    minimum(low, coarse, pixels)
    stretch(coarse, low, high, pixels)
    blend(mixed, sharp, large, coarse, pixels)
    blend(out, mixed, small, fine, pixels)


def sharpen_all() -> None:
    for photo, image, out in zip(photos, images, outs, strict=True):
        image.copyFrom(photo)
        sharpen(out, image)
    for result, out in zip(results, outs, strict=True):
        out.copyTo(result)


for _ in range(3):  # The first rounds allocate and pin memory.
    sharpen_all()

recording = pk.record()
for number, (image, out) in enumerate(zip(images, outs, strict=True), 1):
    recording.name(image, f"image {number}")
    recording.name(out, f"result {number}")
sharpen_all()
recording.stop()

print(recording.summary(), end="")
for file in arguments.files:
    recording.save(file)
