"""A tiny Llama with seeded weights, its float64 reference, and the example that is held to it."""

import importlib.util
import json
import struct
import sys

import numpy as np
from locations import ROOT

EXAMPLE = ROOT / "examples" / "generate.py"
CONFIG = {
    "model_type": "llama",
    "vocab_size": 256,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 32,
    "rms_norm_eps": 1e-5,
    "max_position_embeddings": 128,
    "rope_theta": 500.0,
    "tie_word_embeddings": True,
    "eos_token_id": None,
}
# With these, some frequencies are kept, some are divided, and some lie between.
LLAMA3 = {"rope_type": "llama3", "factor": 8, "low_freq_factor": 1, "high_freq_factor": 4}
LLAMA3["original_max_position_embeddings"] = 64


def example_in(context):
    """The example as a module, with `context` in place of the default one."""
    spec = importlib.util.spec_from_file_location("generate", EXAMPLE)
    module = sys.modules["generate"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.pk, module.nn = context, context.nn
    return module


def make_weights(has_biases=False, has_head=False):
    rng = np.random.default_rng(0)
    matrices = {"self_attn.q": (128, 64), "self_attn.k": (64, 64), "self_attn.v": (64, 64)}
    matrices |= {"self_attn.o": (64, 128), "mlp.gate": (96, 64), "mlp.up": (96, 64)}
    matrices |= {"mlp.down": (64, 96)}
    weights = {"model.embed_tokens.weight": rng.normal(0, 0.1, (256, 64))}
    for layer in ("model.layers.0", "model.layers.1"):
        for name, shape in matrices.items():
            weights[f"{layer}.{name}_proj.weight"] = rng.normal(0, shape[1] ** -0.5, shape)
            if has_biases:
                weights[f"{layer}.{name}_proj.bias"] = rng.normal(0, 0.1, shape[0])
        for name in ("input", "post_attention"):
            weights[f"{layer}.{name}_layernorm.weight"] = rng.normal(1, 0.2, 64)
    weights["model.norm.weight"] = rng.normal(1, 0.2, 64)
    if has_head:
        weights["lm_head.weight"] = rng.normal(0, 0.1, (256, 64))
    return {name: weight.astype("float32") for name, weight in weights.items()}


def save_safetensors(path, arrays):
    header, offset = {}, 0
    for name, a in arrays.items():
        header[name] = {
            "dtype": "F32",
            "shape": a.shape,
            "data_offsets": [offset, offset + a.nbytes],
        }
        offset += a.nbytes
    text = json.dumps(header).encode()
    path.write_bytes(b"".join([struct.pack("<Q", len(text)), text, *map(bytes, arrays.values())]))


def save_model(folder, config, weights, shards=1):
    (folder / "config.json").write_text(json.dumps(config))
    files = {name: "model.safetensors" for name in weights}
    if shards > 1:
        files = {name: f"model-{i % shards}.safetensors" for i, name in enumerate(weights)}
        (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": files}))
    for file in set(files.values()):
        save_safetensors(folder / file, {n: w for n, w in weights.items() if files[n] == file})
    return folder


def reference_logits(weights, tokens, is_scaled=False):
    """The logits after each token. There is no cache: every token is computed afresh."""
    w = {name: weight.astype("float64") for name, weight in weights.items()}
    rates = 500.0 ** (-np.arange(16) / 16)
    if is_scaled:
        rates *= np.interp(64 * rates / (2 * np.pi), [1, 4], [1 / 8, 1])
    turn = np.exp(1j * np.arange(len(tokens))[:, None, None] * rates)

    def linear(x, name):
        return x @ w[f"{name}.weight"].T + w.get(f"{name}.bias", 0)

    def norm(x, name):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * w[f"{name}.weight"]

    def rotate(x):
        z = (x[..., :16] + 1j * x[..., 16:]) * turn
        return np.concatenate([z.real, z.imag], -1)

    h = w["model.embed_tokens.weight"][tokens]
    for layer in ("model.layers.0", "model.layers.1"):
        x = norm(h, f"{layer}.input_layernorm")
        q, k, v = (linear(x, f"{layer}.self_attn.{p}_proj").reshape(len(h), -1, 32) for p in "qkv")
        scores = np.einsum("ihd,jhd->hij", rotate(q), rotate(k).repeat(2, 1)) / np.sqrt(32)
        shares = np.tril(np.exp(scores))
        mixed = np.einsum("hij,jhd->ihd", shares / shares.sum(-1, keepdims=True), v.repeat(2, 1))
        h = h + linear(mixed.reshape(len(h), -1), f"{layer}.self_attn.o_proj")
        x = norm(h, f"{layer}.post_attention_layernorm")
        gate, up = (linear(x, f"{layer}.mlp.{part}_proj") for part in ("gate", "up"))
        h = h + linear(gate / (1 + np.exp(-gate)) * up, f"{layer}.mlp.down_proj")
    return linear(
        norm(h, "model.norm"), "lm_head" if "lm_head.weight" in w else "model.embed_tokens"
    )


def reference_answer(weights, prompt, limit, end_tokens=(), is_scaled=False):
    answer = []
    while len(answer) < limit and not set(answer) & set(end_tokens):
        answer.append(int(reference_logits(weights, prompt + answer, is_scaled)[-1].argmax()))
    return answer


def answers_of(example, model, prompts, limit, batch):
    """The example's greedy answers, and the logits of each of its calls of `sample`."""
    logits, answers, ended = [], [[] for _ in prompts], []

    def sample(x):
        logits.append(x)
        return example.nn.sample(x, temperature=0)

    for index, token, is_last in example.generate(model, prompts, limit, batch, sample):
        assert index not in ended
        answers[index].append(token)
        ended += [index] * is_last
    assert len(ended) == len(prompts)
    return answers, [np.asarray(x) for x in logits]
