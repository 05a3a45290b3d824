"""The contenders of the group `models`. Each has a process of its own: see model_timing.py."""

import base64
import math
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from optional_imports import Message, Unavailable, require

LLAMA_3_2_1B: Message = {
    "model_type": "llama",
    "vocab_size": 128256,
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_hidden_layers": 16,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "head_dim": 64,
    "rms_norm_eps": 1e-5,
    "max_position_embeddings": 131072,
    "rope_theta": 500000.0,
    "rope_scaling": {
        "rope_type": "llama3",
        "factor": 32.0,
        "low_freq_factor": 1.0,
        "high_freq_factor": 4.0,
        "original_max_position_embeddings": 8192,
    },
    "tie_word_embeddings": True,
    "eos_token_id": None,
}
SMALL = LLAMA_3_2_1B | {"vocab_size": 1024, "hidden_size": 128, "intermediate_size": 256}
SMALL |= {"num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 1}

UNTIMED_STEPS = 8  # at the start of an answer
LOGIT_STRIDE = 61  # between the logits that are compared
CALLS = 16  # in a run of attention or of the copy


def weight_shapes(config: Message) -> Iterator[tuple[str, tuple[int, ...]]]:
    size, inner = config["hidden_size"], config["intermediate_size"]
    q, kv = (
        config["head_dim"] * config[f"num_{kind}_heads"] for kind in ("attention", "key_value")
    )
    layer = {
        "input_layernorm": (size,),
        "self_attn.q_proj": (q, size),
        "self_attn.k_proj": (kv, size),
        "self_attn.v_proj": (kv, size),
        "self_attn.o_proj": (size, q),
        "post_attention_layernorm": (size,),
        "mlp.gate_proj": (inner, size),
        "mlp.up_proj": (inner, size),
        "mlp.down_proj": (size, inner),
    }
    yield "model.embed_tokens.weight", (config["vocab_size"], size)
    for i in range(config["num_hidden_layers"]):
        yield from ((f"model.layers.{i}.{name}.weight", shape) for name, shape in layer.items())
    yield "model.norm.weight", (size,)


def normal(shape: tuple[int, ...], seed: int, mean: float = 0, deviation: float = 1) -> Any:
    """The same numbers in every process."""
    random = require("polykern").random
    return random.normal(mean, deviation, shape, dtype="float32", seed=seed).astype("bfloat16")


def weights(config: Message) -> Iterator[tuple[str, Any]]:
    for seed, (name, shape) in enumerate(weight_shapes(config)):
        yield name, normal(shape, seed, 1 if "norm" in name else 0, 0.02)


def to_torch(array: Any) -> Any:
    torch = require("torch")
    if array.device != "cpu" and not torch.cuda.is_available():
        raise Unavailable("torch finds no GPU")
    return torch.from_dlpack(array).clone()


def transformers_model(config: Message, dtype: str) -> Any:
    torch, transformers = require("torch"), require("transformers")
    torch.set_grad_enabled(False)
    with to_torch(normal((1,), 0)).device:
        model = transformers.AutoModelForCausalLM.from_config(
            transformers.AutoConfig.for_model(**config), dtype=getattr(torch, dtype)
        )
    for name, weight in weights(config):
        model.get_parameter(name).copy_(to_torch(weight))
    require("polykern").synchronize()  # which gives its memory back
    return model.eval()


def wait_for(tensor: Any) -> None:
    if tensor.is_cuda:
        require("torch").cuda.synchronize()


class Runner:
    def __init__(self, benchmark: str, size: str) -> None:
        self.warm_ups = 0 if benchmark == "llama-first" else 2
        self.is_large = size == "large"
        self.config = LLAMA_3_2_1B if self.is_large else SMALL
        self.fields: Message = {"n": sum(math.prod(s) for _, s in weight_shapes(self.config))}

    def run(self) -> float:
        """Returns the seconds of one step."""
        raise NotImplementedError

    def outcome(self) -> Message | None:
        """Checks the last run, or returns what Reference.check needs for that."""
        raise NotImplementedError


class DeviceCopy(Runner):
    """Reads half as many bytes as the weights have, and writes as many."""

    def __init__(self, benchmark: str, size: str) -> None:
        super().__init__(benchmark, size)
        self.pk = require("polykern")
        self.a, self.b = (normal((self.fields["n"] // 2,), seed) for seed in (0, 1))

    def run(self) -> float:
        self.pk.synchronize()
        start = time.perf_counter()
        for _ in range(CALLS):
            self.b.copyFrom(self.a)
            self.a, self.b = self.b, self.a
        self.pk.synchronize()
        return (time.perf_counter() - start) / CALLS

    def outcome(self) -> None:
        if not self.pk.array_equal(self.a, self.b):
            raise ValueError("wrong result: the copy differs")


class Attention(Runner):
    """Each call's queries are the result of the one before, so that calls cannot overlap."""

    def __init__(self, benchmark: str, size: str, uses_torch: bool = False) -> None:
        super().__init__(benchmark, size)
        self.fields["n"] = tokens = 4096 if self.is_large else 64
        heads = [self.config[f"num_{kind}_heads"] for kind in ("attention", *["key_value"] * 2)]
        self.qkv = [normal((1, n, tokens, 64), seed) for seed, n in enumerate(heads)]
        self.on_host = [np.asarray(a)[0].astype("float64") for a in self.qkv]
        self.wait, nn = require("polykern").synchronize, require("polykern").nn
        if uses_torch:
            self.qkv, nn = [to_torch(a) for a in self.qkv], require("torch.nn.functional")
            self.wait = partial(wait_for, self.qkv[0])
        self.attend = partial(nn.scaled_dot_product_attention, is_causal=True, enable_gqa=True)

    def run(self) -> float:
        q, k, v = self.qkv
        self.wait()
        start = time.perf_counter()
        for _ in range(CALLS):
            q = self.attend(q, k, v)
        self.wait()
        return (time.perf_counter() - start) / CALLS

    def outcome(self) -> None:
        result, (q, k, v) = self.attend(*self.qkv)[0], self.on_host
        for token in range(q.shape[1] - 1, -1, -LOGIT_STRIDE):
            by_group = q[:, token].reshape(len(k), -1, 64)
            scores = np.exp(by_group @ k[:, : token + 1].swapaxes(1, 2) / 8)
            expected = (scores @ v[:, : token + 1] / scores.sum(2, keepdims=True)).reshape(-1, 64)
            error = np.abs(result[:, token].tolist() - expected).max() / np.abs(expected).max()
            if not error <= 0.02:
                raise ValueError(f"wrong result: token {token} is off by {error:.1%}")


class Generator(Runner):
    """Answers its prompts greedily. Only steps in which all of them get a token are timed."""

    tokens: list[list[int]]

    def __init__(self, benchmark: str, size: str) -> None:
        super().__init__(benchmark, size)
        self.is_first = benchmark == "llama-first"
        lengths, self.limit = ([64], 192) if self.is_large else ([8], 16)
        if benchmark == "llama-batch":
            lengths, self.limit = (
                ([*range(32, 1025, 32)], 64) if self.is_large else ([3, 20, 9], 16)
            )
            self.fields["units"] = len(lengths)
        rng = np.random.default_rng(0)
        self.prompts = [rng.integers(self.config["vocab_size"], size=n).tolist() for n in lengths]

    def answer(self, limit: int) -> list[float]:
        """Sets `tokens`, and returns the time at which each step ended."""
        raise NotImplementedError

    def run(self) -> float:
        start = time.perf_counter()
        ends = self.answer(2 if self.is_first else self.limit)
        if self.is_first:
            return time.perf_counter() - start
        timed = ends[UNTIMED_STEPS:-1]  # The last step has no next one to queue.
        return (timed[-1] - timed[0]) / (len(timed) - 1)

    def outcome(self) -> Message:
        return {"prompts": self.prompts, "tokens": self.tokens}


class Polykern(Generator):
    """examples/generate.py, as it is."""

    def __init__(self, benchmark: str, size: str, bits: int | None = None) -> None:
        super().__init__(benchmark, size)
        self.pk, self.example, self.bits = require("polykern"), require("generate"), bits
        self.model = self.example.Llama(self.config, dict(weights(self.config)), "bfloat16", bits)
        self.sample: Any = partial(self.pk.nn.sample, temperature=0)
        self.pk.synchronize()

    def answer(self, limit: int) -> list[float]:
        self.tokens, ends, count = [[] for _ in self.prompts], [], len(self.prompts)
        for i, token, _ in self.example.generate(
            self.model, self.prompts, limit, count, self.sample
        ):
            self.tokens[i].append(token)
            if i == 0:
                ends.append(time.perf_counter())
        return ends

    def run(self) -> float:
        seconds = super().run()
        while self.pk.stats()["compiling"]:
            time.sleep(0.005)
        self.fields["counters"] = self.pk.stats()
        return seconds

    def outcome(self) -> Message:
        """Answers once more, and keeps the logits."""
        kept, sample = [], self.sample

        def keeping(logits: Any) -> Any:
            kept.append(logits[:, ::LOGIT_STRIDE].astype("float32"))
            return sample(logits)

        timed, self.sample = self.tokens, keeping
        self.answer(len(timed[0]))
        if self.tokens != timed:
            raise ValueError("wrong result: two runs gave different tokens")
        logits = base64.b64encode(self.pk.concat(kept).tobytes()).decode()
        return super().outcome() | {"logits": logits, "bits": self.bits}


class Transformers(Generator):
    """A bare loop, which is faster than `generate`: the tokens stay on the device."""

    def __init__(self, benchmark: str, size: str, compiles: bool = False) -> None:
        super().__init__(benchmark, size)
        self.torch, self.model = require("torch"), transformers_model(self.config, "bfloat16")
        longest = max(map(len, self.prompts))
        on_device = partial(self.torch.tensor, device=self.model.device)
        self.padded = on_device([[0] * (longest - len(p)) + p for p in self.prompts])
        self.mask = on_device(
            [[i >= longest - len(p) for i in range(longest + self.limit)] for p in self.prompts]
        )
        self.decode, self.static_cache = self.step, None
        if compiles:
            cache = require("transformers").StaticCache
            self.static_cache = cache(self.model.config, max_cache_len=longest + self.limit)
            self.decode = self.torch.compile(self.step, mode="reduce-overhead", fullgraph=True)
        wait_for(self.mask)

    def step(self, tokens: Any, positions: Any, mask: Any, cache: Any) -> tuple[Any, Any]:
        logits = self.model(
            tokens, mask, position_ids=positions, past_key_values=cache, logits_to_keep=1
        ).logits
        return logits.argmax(-1), positions[:, -1:] + 1

    def answer(self, limit: int) -> list[float]:
        is_static, longest = self.static_cache is not None, self.padded.shape[1]
        cache: Any = self.static_cache if is_static else require("transformers").DynamicCache()
        cache.reset()
        tokens, positions = self.padded, (self.mask[:, :longest].cumsum(1) - 1).clamp(min=0)
        answers, ends = [], []
        for i in range(limit):
            mask = self.mask if is_static else self.mask[:, : longest + i]
            outputs = (self.decode if i else self.step)(tokens, positions, mask, cache)
            tokens, positions = (a.clone() for a in outputs)  # A graph reuses its outputs.
            answers.append(tokens)
            if i in (UNTIMED_STEPS, limit - 2):
                wait_for(tokens)
            ends.append(time.perf_counter())
        self.tokens = self.torch.cat(answers, 1).tolist()
        return ends


class ContinuousBatching(Generator):
    def __init__(self, benchmark: str, size: str) -> None:
        super().__init__(benchmark, size)
        self.model = transformers_model(self.config, "bfloat16")
        if self.model.device.type == "cpu":
            require("psutil")  # Without it, transformers finds no free memory.

    def answer(self, limit: int) -> list[float]:
        transformers = require("transformers")
        # By default its cache would take most of the memory, which other rows need.
        batching = transformers.ContinuousBatchingConfig(
            num_blocks=128, max_batch_tokens=4096, use_cuda_graph=self.model.device.type == "cuda"
        )
        greedy = transformers.GenerationConfig(max_new_tokens=limit, eos_token_id=-1)
        results = self.model.generate_batch(
            self.prompts, greedy, batching, record_timestamps=True, warmup=False
        ).values()
        self.tokens = [result.generated_tokens for result in results]
        if [len(tokens) for tokens in self.tokens] != [limit] * len(self.prompts):
            raise RuntimeError("generate_batch left answers unfinished")
        first_to_leave = min(result.timestamps[-1] for result in results)
        last_to_join = max(result.timestamps for result in results)
        return [end for end in last_to_join if end <= first_to_leave]


class Reference:
    """transformers in float32, which reads each prompt and its answer in one pass."""

    def __init__(self, size: str) -> None:
        self.model = transformers_model(LLAMA_3_2_1B if size == "large" else SMALL, "float32")

    def check(self, outcome: Message) -> Message:
        """Returns further fields for the row. Errors are shares of the logits' deviation."""
        torch, expected = require("torch"), []
        for prompt, tokens in zip(outcome["prompts"], outcome["tokens"], strict=True):
            text = torch.tensor([prompt + tokens], device=self.model.device)
            logits = self.model(text[:, :-1], logits_to_keep=len(tokens)).logits[0]
            chosen = logits.gather(1, text[0, len(prompt) :, None])[:, 0]
            # Rounding may favour a token that is nearly the best.
            if not ((logits.amax(1) - chosen) / logits.std(1)).max() <= 0.5:
                raise ValueError("wrong result: a token is far from transformers' best")
            expected.append(logits[:, ::LOGIT_STRIDE].cpu().numpy())
        if "logits" not in outcome:
            return {}
        by_step = np.stack(expected, axis=1)
        actual = np.frombuffer(base64.b64decode(outcome["logits"]), "float32")
        errors = np.sqrt(((actual.reshape(by_step.shape) - by_step) ** 2).mean(axis=2))
        error = float(errors.max() / by_step.std())
        if not error <= (0.12 if outcome["bits"] else 0.05):
            raise ValueError(f"wrong result: logits are {error:.1%} off those of transformers")
        return {"logit_error": error}


def runner_for(benchmark: str, size: str, contender: str) -> Runner:
    if benchmark == "attention":
        return Attention(benchmark, size, uses_torch=contender == "torch")
    runners: dict[str, Any] = {
        "polykern-python": Polykern,
        "polykern-int8": partial(Polykern, bits=8),
        "device-copy": DeviceCopy,
        "torch": Transformers,
        "torch-compile": partial(Transformers, compiles=True),
        "torch-continuous": ContinuousBatching,
    }
    runner: Runner = runners[contender](benchmark, size)
    return runner
