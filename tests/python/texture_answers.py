"""Reads of textures whose answers a GPU has given. To record them anew, on a machine with a GPU:

PYTHONPATH=build/python python tests/python/texture_answers.py tests/data/texture-answers.npz
"""

import dataclasses
import itertools
import sys
import zlib

import numpy as np

import polykern as pk

READS = {
    "tex1D": "tex1D<float4>(t, p.x)",
    "tex2D": "tex2D<float4>(t, p.x, p.y)",
    "tex3D": "tex3D<float4>(t, p.x, p.y, p.z)",
    "fetch": "tex1Dfetch<float4>(t, (int)p.x)",
    "integers": "floats(tex2D<int4>(t, p.x, p.y))",
    "layered1D": "tex1DLayered<float4>(t, p.x, (int)p.y)",
    "layered2D": "tex2DLayered<float4>(t, p.x, p.y, (int)p.z)",
    "cubemap": "texCubemap<float4>(t, p.x, p.y, p.z)",
    "cubemaps": "texCubemapLayered<float4>(t, p.x, p.y, p.z, (int)(p.w * 4))",
    "gather": "tex2Dgather<float4>(t, p.x, p.y, 1)",
    "lod": "tex2DLod<float4>(t, p.x, p.y, 2.5f)",
    "grad": "tex2DGrad<float4>(t, p.x, p.y, {3, 0}, {0, 3})",
}
SOURCE = "__device__ float4 floats(int4 v) { return make_float4(v.x, v.y, v.z, v.w); }\n" + "".join(
    f"""__global__ void read_{name}(cudaTextureObject_t t, const float4 *at, float4 *out) {{
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        float4 p = at[i];
        out[i] = {read};
    }}\n"""
    for name, read in READS.items()
)
EXTREMES = [np.nan, np.inf, -np.inf, 1e30, -3e9, 70000.3, -1e-9, -1e-40, 0, 1, -1, 1 - 2**-24]
SHAPES = {"tex1D": (7,), "tex2D": (5, 7), "tex3D": (3, 5, 7)}
MODES = ["clamp", "border", "wrap", "mirror"]


@dataclasses.dataclass
class Case:
    read: str
    shape: tuple
    dtype: str = "float32"
    channels: int = 1
    options: dict = dataclasses.field(default_factory=dict)

    @property
    def name(self):
        options = [f"{key}={value}" for key, value in self.options.items()]
        return " ".join([self.read, f"{self.dtype}x{self.channels}{list(self.shape)}", *options])

    def random(self):
        return np.random.RandomState(zlib.crc32(self.name.encode()))

    def texels(self):
        """Floats lie between -1 and 1, as normalized integers do."""
        shape = self.shape + (self.channels,) * (self.channels > 1)
        if self.dtype.startswith("float"):
            return self.random().uniform(-1, 1, shape).astype(self.dtype)
        limits = np.iinfo(self.dtype)
        return self.random().randint(limits.min, limits.max + 1, shape).astype(self.dtype)

    def places(self, count):
        """Half of them lie on steps of a quarter of a texel, where roundings tie."""
        random = self.random()
        at = random.uniform(-1, 1, (count, 4))
        if not self.read.startswith("cube"):
            sizes = np.array([*self.shape[::-1], 1, 1, 1][:4])
            at = (at * np.where(random.rand(count, 1) < 0.3, 2, 0.55) + 0.5) * sizes
            at[::2] = np.round(at[::2] * 4) / 4
            at /= sizes if self.options.get("normalized") else 1
        if self.read in SHAPES:
            at[np.arange(len(EXTREMES)), np.arange(len(EXTREMES)) % len(self.shape)] = EXTREMES
        return at.astype("float32")

    def run(self, cu, module, count=64):
        texture = cu.Texture(cu.array(self.texels()), channels=self.channels, **self.options)
        out = np.zeros((count, 4), "float32")
        module.kernel(f"read_{self.read}")(count // 32, 32)(texture, self.places(count), out)
        return out


def cases():
    for (read, shape), filter in itertools.product(SHAPES.items(), ["point", "linear"]):
        for address, normalized in [("clamp", False), ("border", False)] + [
            (m, True) for m in MODES
        ]:
            options = {"filter": filter, "address": address, "normalized": normalized}
            yield Case(read, shape, options=options)
        for dtype in ["float16", "uint8", "int8", "uint16", "int16"]:
            options = {"filter": filter, "address": "border", "border": (0.3, 0.9)}
            yield Case(read, shape, dtype, 2, options)
    for width in [1000, 8191, 8193, 16385, 32771, 65535, 65537, 131071]:
        yield Case("tex1D", (width,), options={"filter": "linear", "normalized": True})
    for size in [2047, 2049, 4099, 8191, 8193, 16383, 16385, 32769]:
        long = {"filter": "linear", "normalized": True}
        yield Case("tex2D", (3, size), options=long)
        yield Case("tex2D", (size, 3), options=long)
        if size < 1 << 14:
            yield Case("tex3D", (size, 2, 3), options=long)
    mixed = {"filter": "linear", "normalized": True, "address": ("wrap", "border", "mirror")}
    yield Case("tex3D", (3, 5, 7), channels=4, options={**mixed, "border": (0.1, -0.2, 0.3, 1)})
    for dtype in ["uint8", "int8", "uint16", "int16", "uint32", "int32"]:
        yield Case("integers", (5, 7), dtype, 2, {"address": "border", "border": (7, 100)})
    for dtype in ["float32", "float16", "uint8"]:
        yield Case("fetch", (9,), dtype, 4, {"filter": "linear"})
    others = {"layered1D": (3, 7), "layered2D": (3, 5, 7), "gather": (5, 7), "lod": (5, 7)}
    others |= {"grad": (5, 7), "cubemap": (6, 4, 4), "cubemaps": (2, 6, 4, 4)}
    for (read, shape), filter, address in itertools.product(
        others.items(), ["point", "linear"], MODES[:2]
    ):
        yield Case(read, shape, channels=2, options={"filter": filter, "address": address})


def record(path, count=64):
    with pk.Context(backend="cuda") as cu:
        module = cu.buildmodule(SOURCE)
        np.savez_compressed(path, **{case.name: case.run(cu, module, count) for case in cases()})


if __name__ == "__main__":
    record(sys.argv[1])
