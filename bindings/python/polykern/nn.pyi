"""The types of the namespace nn, whose functions are builtins."""

from collections.abc import Sequence
from typing import Any, Literal

from polykern._core import Array

# An Array, or the host's numbers, sequences or buffers.
_Operand = object
_Shape = int | Sequence[int]

def relu(input: _Operand, inplace: bool = False) -> Array: ...
def silu(input: _Operand, inplace: bool = False) -> Array: ...
def gelu(input: _Operand, approximate: Literal["none", "tanh"] = "none") -> Array: ...
def softmax(input: _Operand, dim: int | None = -1, dtype: object = None) -> Array: ...
def log_softmax(input: _Operand, dim: int | None = -1, dtype: object = None) -> Array: ...
def layer_norm(
    input: _Operand,
    normalized_shape: _Shape,
    weight: _Operand = None,
    bias: _Operand = None,
    eps: float = 1e-5,
) -> Array: ...
def rms_norm(
    input: _Operand, normalized_shape: _Shape, weight: _Operand = None, eps: float | None = None
) -> Array: ...
def linear(input: _Operand, weight: _Operand, bias: _Operand = None) -> Array: ...
def embedding(input: _Operand, weight: _Operand) -> Array: ...
def rope(
    input: _Operand,
    positions: _Operand,
    frequencies: _Operand = None,
    *,
    base: float = 10000,
    interleaved: bool = False,
) -> Array: ...
def scaled_dot_product_attention(
    query: _Operand,
    key: _Operand,
    value: _Operand,
    attn_mask: _Operand = None,
    dropout_p: float = 0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Array: ...

# It gives a named tuple of the Arrays `values` and `scales`.
def quantize(weight: _Operand, bits: int = 8, group_size: int | None = None) -> Any: ...
def dequantize(quantized: Sequence[_Operand], dtype: object = None) -> Array: ...
def kv_cache(
    blocks: int, block_size: int, heads: int, size: int, dtype: object = None
) -> Array: ...
def cache_write(cache: Array, key: _Operand, value: _Operand, slots: _Operand) -> None: ...
def paged_attention(
    query: _Operand,
    cache: Array,
    block_table: _Operand,
    lengths: _Operand,
    *,
    scale: float | None = None,
) -> Array: ...
def sample(
    logits: _Operand,
    *,
    temperature: _Operand = 1,
    top_k: _Operand = None,
    top_p: _Operand = None,
    seed: object = None,
) -> Array: ...
