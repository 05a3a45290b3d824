"""Generates text with a language model of the Llama family, for one prompt or for many.

    pip install tokenizers jinja2 huggingface_hub
    python examples/generate.py HuggingFaceTB/SmolLM2-135M-Instruct "Why is the sky blue?"

docs/guide/language-models.md explains how it works.
"""

import argparse
import importlib
import json
import math
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import polykern as pk
from polykern import Array, nn

BLOCK = 16  # the tokens in a block of the key-value cache
Config = dict[str, Any]


def require(name: str, value: object, *implemented: object) -> None:
    if value not in implemented:
        raise ValueError(f"{name} is {value!r}, but this example implements only {implemented}")


def rope_frequencies(config: Config, size: int) -> Array:
    rope = config | (config.get("rope_scaling") or config.get("rope_parameters") or {})
    kind = rope.get("rope_type", rope.get("type", "default"))
    require("rope_type", kind, "default", "llama3")
    require("partial_rotary_factor", rope.get("partial_rotary_factor", 1), 1)
    rates = [rope.get("rope_theta", 10000) ** (-i / size) for i in range(0, size, 2)]
    if kind == "llama3":  # Slows the rotations that made few turns over a training text.
        low, high = rope["low_freq_factor"], rope["high_freq_factor"]
        for i, rate in enumerate(rates):
            turns = rate * rope["original_max_position_embeddings"] / math.tau
            kept = 1 if turns >= high else 0 if turns <= low else (turns - low) / (high - low)
            rates[i] *= kept + (1 - kept) / rope["factor"]
    return pk.array(rates, "float32")


class Llama:
    def __init__(self, config: Config, weights: dict[str, Array], dtype: str, bits: int | None):
        """Empties `weights`, so that each is freed once it has been converted."""
        require("model_type", config.get("model_type"), "llama", "mistral", "qwen2")
        require("hidden_act", config.get("hidden_act", "silu"), "silu")
        require("quantization_config", config.get("quantization_config"), None)
        self.dtype, self.size = dtype, config["hidden_size"]
        self.eps = config.get("rms_norm_eps", 1e-6)
        self.heads = config["num_attention_heads"]
        self.kv_heads = config.get("num_key_value_heads") or self.heads
        self.head_size = config.get("head_dim") or self.size // self.heads
        self.frequencies = rope_frequencies(config, self.head_size)
        # A sliding window hides nothing from a sequence that fits in it.
        self.longest = min(config["max_position_embeddings"], config.get("sliding_window") or 2**31)
        ends = config.get("eos_token_id")
        self.end_tokens = ends if isinstance(ends, list) else [ends]

        def take(*names: str) -> Any:
            if missing := [name for name in names if name not in weights]:
                raise ValueError(f"the model has no {missing[0]}")
            return pk.concat([weights.pop(name) for name in names]).astype(dtype, copy=False)

        def linear(*names: str) -> tuple[Any, Array | None]:
            weight = take(*(f"{name}.weight" for name in names))
            bias = take(*(f"{n}.bias" for n in names)) if f"{names[0]}.bias" in weights else None
            return nn.quantize(weight, bits) if bits else weight, bias

        self.layers = [
            SimpleNamespace(
                attention_norm=take(f"{layer}.input_layernorm.weight"),
                qkv=linear(*(f"{layer}.self_attn.{part}_proj" for part in "qkv")),
                out=linear(f"{layer}.self_attn.o_proj"),
                mlp_norm=take(f"{layer}.post_attention_layernorm.weight"),
                **{part: linear(f"{layer}.mlp.{part}_proj") for part in ("gate", "up", "down")},
            )
            for layer in (f"model.layers.{i}" for i in range(config["num_hidden_layers"]))
        ]
        self.norm = take("model.norm.weight")
        self.embedding, _ = self.head = linear("model.embed_tokens")
        if "lm_head.weight" in weights or not config.get("tie_word_embeddings"):
            self.head = linear("lm_head")
        if unused := [name for name in weights if not name.endswith("inv_freq")]:
            raise ValueError(f"this example has no use for the weight {unused[0]}")

    def new_caches(self, blocks: int) -> list[Array]:
        shape = blocks, BLOCK, self.kv_heads, self.head_size
        return [nn.kv_cache(*shape, self.dtype) for _ in self.layers]

    def forward(
        self, tokens: Array, positions: Array, slots: Array, caches: list[Array], attend: Any
    ) -> Array:
        count, keys_at, values_at = len(tokens), self.heads, self.heads + self.kv_heads
        h: Array = nn.embedding(tokens, self.embedding)
        for layer, cache in zip(self.layers, caches, strict=True):
            x = nn.rms_norm(h, self.size, layer.attention_norm, self.eps)
            qkv = nn.linear(x, *layer.qkv).reshape(count, -1, self.head_size)
            qk = nn.rope(qkv[:, :values_at], positions, self.frequencies)
            q, k, v = qk[:, :keys_at], qk[:, keys_at:], qkv[:, values_at:]
            nn.cache_write(cache, k, v, slots)
            h = h + nn.linear(attend(q, k, v, cache).reshape(count, -1), *layer.out)
            x = nn.rms_norm(h, self.size, layer.mlp_norm, self.eps)
            x = nn.silu(nn.linear(x, *layer.gate)) * nn.linear(x, *layer.up)
            h = h + nn.linear(x, *layer.down)
        return h

    def prefill(self, prompt: list[int], blocks: list[int], caches: list[Array]) -> Array:
        """Reads a whole prompt into its blocks, and gives the hidden state of each token."""

        def attend(q: Array, k: Array, v: Array, _: Array) -> Any:
            q, k, v = (a.swapaxes(0, 1) for a in (q, k, v))
            result = nn.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
            return result.swapaxes(0, 1)

        slots = pk.array([blocks[i // BLOCK] * BLOCK + i % BLOCK for i in range(len(prompt))])
        return self.forward(pk.array(prompt), pk.arange(len(prompt)), slots, caches, attend)

    def decode(self, tokens: Array, positions: Array, table: Array, caches: list[Array]) -> Array:
        """Reads one token of each sequence. A row of `table` lists a sequence's blocks."""

        def attend(q: Array, k: Array, v: Array, cache: Array) -> Any:
            return nn.paged_attention(q, cache, table, lengths)

        # With "clip", the call need not wait to check the indices.
        blocks = pk.take_along_axis(table, positions[:, None] // BLOCK, mode="clip")[:, 0]
        slots, lengths = blocks * BLOCK + positions % BLOCK, positions + 1
        return self.forward(tokens, positions, slots, caches, attend)

    def logits(self, h: Array) -> Any:
        return nn.linear(nn.rms_norm(h, self.size, self.norm, self.eps), *self.head)


@dataclass
class Sequence:
    index: int
    blocks: list[int]
    position: int  # that of its newest token
    last_position: int


def generate(
    model: Llama, prompts: list[list[int]], limit: int, batch: int, sample: Callable[[Array], Array]
) -> Iterator[tuple[int, int, bool]]:
    """Yields a prompt's index, its next token, and whether that is its last.

    Each prompt gets `limit` tokens at most, and up to `batch` of them share each step.
    """
    if not prompts or not all(prompts) or limit < 1 or batch < 1:
        raise ValueError("a prompt, an answer and a batch cannot be empty")
    if max(map(len, prompts)) + limit > model.longest:
        raise ValueError(f"a prompt and its answer may have {model.longest} tokens at most")
    needs = [math.ceil((len(prompt) + limit) / BLOCK) for prompt in prompts]
    free, width = list(range(sum(sorted(needs)[-batch:]))), max(needs)
    caches, waiting = model.new_caches(len(free)), deque(enumerate(prompts))
    running: list[Sequence] = []
    tokens = pk.zeros(0, "int64")  # the newest token of each running sequence
    while waiting or running:
        joining = [waiting.popleft() for _ in range(min(len(waiting), batch - len(running)))]
        for index, prompt in joining:
            blocks = [free.pop() for _ in range(needs[index])]
            running.append(Sequence(index, blocks, len(prompt), len(prompt) + limit - 1))
            first = sample(model.logits(model.prefill(prompt, blocks, caches)[-1:]))
            tokens = pk.concat([tokens, first])
        unread, newest = running, tokens

        rows = [row for row, s in enumerate(running) if s.position < s.last_position]
        if joining or len(rows) < len(running):
            free += [b for s in running if s.position >= s.last_position for b in s.blocks]
            running, tokens = [running[row] for row in rows], tokens[rows]
            positions = pk.array([s.position for s in running], "int32")
            table = pk.array([s.blocks + [0] * (width - len(s.blocks)) for s in running], "int32")
        if running:
            tokens = sample(model.logits(model.decode(tokens, positions, table, caches)))
            positions = positions + 1

        # The device has its next step, so it stays busy while the host handles these tokens.
        for s, token in zip(unread, newest.tolist(), strict=True):
            if s.position <= s.last_position:
                if token in model.end_tokens:
                    s.last_position = s.position
                yield s.index, token, s.position == s.last_position
            s.position += 1


def read_json(path: Path, is_optional: bool = False) -> Any:
    try:
        return {} if is_optional and not path.exists() else json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def find(name: str) -> Path:
    """The folder of this name, or else a download of the hub's model."""
    if Path(name).exists() or name.startswith((".", "/")):
        return Path(name)
    from huggingface_hub import snapshot_download

    return Path(snapshot_download(name, allow_patterns=["*.json", "*.jinja", "model*.safetensors"]))


def load(folder: Path, dtype: str, bits: int | None = None) -> Llama:
    config = read_json(folder / "config.json")
    if ends := read_json(folder / "generation_config.json", True).get("eos_token_id"):
        config["eos_token_id"] = ends
    shards = read_json(folder / "model.safetensors.index.json", True).get("weight_map", {})
    files = sorted(set(shards.values())) or ["model.safetensors"]
    weights = {name: array for file in files for name, array in pk.load(folder / file).items()}
    return Llama(config, weights, dtype, bits)


def chat(folder: Path, message: str) -> str | None:
    """The message in the model's chat template, if it has one."""
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    config, file = read_json(folder / "tokenizer_config.json", True), folder / "chat_template.jinja"
    source = file.read_text("utf-8-sig") if file.exists() else config.get("chat_template")
    if isinstance(source, list):
        source = {t["name"]: t["template"] for t in source}.get("default")
    if not source:
        return None
    names = {k: v.get("content") if isinstance(v, dict) else v for k, v in config.items()}
    jinja = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True)
    return jinja.from_string(source, names | {"strftime_now": time.strftime}).render(
        messages=[{"role": "user", "content": message}], add_generation_prompt=True
    )


def load_tokenizer(folder: Path) -> tuple[Any, Callable[[list[int]], Any]]:
    """Also gives a maker of streams. A stream holds a character back until it has all its bytes."""
    tokenizers: Any = importlib.import_module("tokenizers")
    settings = read_json(folder / "tokenizer.json") | {"truncation": None, "padding": None}
    tokenizer = tokenizers.Tokenizer.from_str(json.dumps(settings))
    stream = partial(tokenizers.decoders.DecodeStream, skip_special_tokens=True)
    if tokenizers.__version__.startswith("0."):  # transformers still needs this version
        return tokenizer, lambda prompt: partial(stream(prompt).step, tokenizer)
    compiled = tokenizer.compile()
    return compiled, lambda prompt: stream(compiled, prompt).step


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", help="a name on Hugging Face, or a folder")
    parser.add_argument("prompts", nargs="+")
    parser.add_argument("--raw", action="store_true", help="use no chat template")
    parser.add_argument("--tokens", type=int, default=256, help="the most new tokens for a prompt")
    parser.add_argument("--batch", type=int, default=32, help="the most sequences in a step")
    parser.add_argument("--dtype", choices=["bfloat16", "float16", "float32"])
    parser.add_argument("--bits", type=int, choices=[8, 4], help="quantise the weights")
    parser.add_argument("--temperature", type=float, default=0, help="0 is greedy")
    parser.add_argument("--top-k", type=int)
    parser.add_argument("--top-p", type=float)
    parser.add_argument("--seed", type=int)
    args = parser.parse_intermixed_args()

    folder = find(args.model)
    fastest = "float32" if pk.zeros(0).device == "cpu" else "bfloat16"
    model = load(folder, args.dtype or fastest, args.bits)
    tokenizer, new_stream = load_tokenizer(folder)
    prompts = []
    for text in args.prompts:
        framed = None if args.raw else chat(folder, text)
        prompts.append(tokenizer.encode(framed or text, add_special_tokens=not framed).ids)
    pk.random.seed(args.seed)
    sample = partial(nn.sample, temperature=args.temperature, top_k=args.top_k, top_p=args.top_p)

    # One answer is printed as it grows, and each of several when it ends.
    streams = [new_stream(prompt) for prompt in prompts]
    texts = [f"[{i + 1}] " if len(prompts) > 1 else "" for i in range(len(prompts))]
    for i, token, is_last in generate(model, prompts, args.tokens, args.batch, sample):
        texts[i] += streams[i](token) or ""
        if is_last or len(prompts) == 1:
            print(texts[i], end="\n" if is_last else "", flush=True)
            texts[i] = ""


if __name__ == "__main__":
    try:
        main()
    except (OSError, ValueError) as error:
        sys.exit(f"generate.py: {error}")
