"""examples/generate.py and generate.js, on a tiny model, against a float64 reference."""

import json
import os
import re
import shutil
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from llama import (
    CONFIG,
    EXAMPLE,
    LLAMA3,
    answers_of,
    example_in,
    make_weights,
    reference_answer,
    reference_logits,
    save_model,
)
from locations import BUILD

rng = np.random.default_rng(1)
PROMPTS = [rng.integers(256, size=length).tolist() for length in (5, 1, 33, 16, 15, 2, 20)]
NO_THETA = {name: value for name, value in CONFIG.items() if name != "rope_theta"}
SPELLINGS = {
    "old": CONFIG | {"rope_scaling": LLAMA3},
    "new": NO_THETA | {"rope_parameters": LLAMA3 | {"rope_theta": 500}},
}
UNIMPLEMENTED = [
    ({"model_type": "gemma"}, {}, "model_type is .gemma."),
    ({"hidden_act": "gelu"}, {}, "hidden_act is .gelu."),
    ({"rope_scaling": {"type": "yarn", "factor": 4}}, {}, "rope_type is .yarn."),
    ({"rope_parameters": {"partial_rotary_factor": 0.5}}, {}, "partial_rotary_factor is 0.5"),
    ({"quantization_config": {"bits": 4}}, {}, "quantization_config is"),
    ({"sliding_window": 8}, {}, "8 tokens at most"),
    ({"tie_word_embeddings": False}, {}, "no lm_head.weight"),
    ({}, {"q_norm.weight": np.ones(2, "float32")}, "no use for the weight q_norm.weight"),
]


@pytest.fixture(scope="module")
def example(cu):
    return example_in(cu)


def assert_logits_match(calls, weights, prompts, answers, tolerance, is_scaled=False):
    """Each step of each sequence is a row of some call. The tolerance is in deviations."""
    rows = np.concatenate(calls)
    for prompt, answer in zip(prompts, answers, strict=True):
        for expected in reference_logits(weights, prompt + answer[:-1], is_scaled)[
            len(prompt) - 1 :
        ]:
            assert abs(rows - expected).max(axis=1).min() < tolerance * expected.std()


def test_sequences_join_and_leave_between_steps_and_their_blocks_are_reused(example, tmp_path):
    weights = make_weights()
    # One prompt ends with its first token, and another in the middle.
    ends = [reference_answer(weights, PROMPTS[i], steps)[-1] for i, steps in ((1, 1), (2, 6))]
    expected = [reference_answer(weights, prompt, 20, ends) for prompt in PROMPTS]
    assert {1, 20} < set(map(len, expected))
    (tmp_path / "generation_config.json").write_text(json.dumps({"eos_token_id": ends}))
    model = example.load(save_model(tmp_path, CONFIG, weights), "float32")
    sizes, new_caches = [], model.new_caches
    model.new_caches = lambda blocks: sizes.append(blocks) or new_caches(blocks)

    for batch in (1, 3, 32):
        answers, calls = answers_of(example, model, PROMPTS, 20, batch)
        assert answers == expected
        assert_logits_match(calls, weights, PROMPTS, answers, 1e-4)
        assert max(map(len, calls)) == min(batch, len(PROMPTS))
    assert sizes == [4, 10, 19]
    assert answers_of(example, model, PROMPTS, 1, 3)[0] == [answer[:1] for answer in expected]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_shards_biases_an_untied_head_and_scaled_rotations(example, tmp_path, spelling):
    weights = make_weights(has_biases=True, has_head=True)
    config = SPELLINGS[spelling] | {"tie_word_embeddings": False}
    model = example.load(save_model(tmp_path, config, weights, shards=3), "float32")
    answers, calls = answers_of(example, model, PROMPTS[:3], 4, 3)
    assert_logits_match(calls, weights, PROMPTS[:3], answers, 1e-4, is_scaled=True)


@pytest.mark.parametrize("bits", [None, 8, 4])
def test_bfloat16_and_quantised_weights(example, cu, tmp_path, bits):
    weights = make_weights()
    model = example.load(save_model(tmp_path, CONFIG, weights), "bfloat16", bits)
    answers, calls = answers_of(example, model, PROMPTS[:3], 4, 3)
    for name, weight in weights.items():
        stored = cu.array(weight).astype("bfloat16")
        if bits and weight.ndim == 2:
            stored = cu.nn.dequantize(cu.nn.quantize(stored, bits), "float32")
        weights[name] = np.asarray(stored)
    assert_logits_match(calls, weights, PROMPTS[:3], answers, 0.1)


def test_a_step_uploads_nothing_and_downloads_only_its_tokens(example, cu, tmp_path):
    model = example.load(save_model(tmp_path, CONFIG, make_weights()), "float32")
    steps = example.generate(model, PROMPTS[:1], 30, 1, partial(cu.nn.sample, temperature=0))
    before, *_, after = (cu.stats() for _, _ in zip(range(21), steps, strict=False))
    assert after["bytes_uploaded"] == before["bytes_uploaded"]
    assert after["bytes_downloaded"] - before["bytes_downloaded"] == 20 * 8


@pytest.mark.parametrize(("config", "weights", "message"), UNIMPLEMENTED)
def test_what_is_not_implemented_is_refused(example, tmp_path, config, weights, message):
    save_model(tmp_path, CONFIG | config, make_weights() | weights)
    with pytest.raises(ValueError, match=message):
        answers_of(example, example.load(tmp_path, "float32"), PROMPTS[:1], 4, 1)


@pytest.fixture
def command(example, tmp_path, monkeypatch, capsys):
    """Runs the command on a model whose tokens are bytes, and gives what it printed."""
    pytest.importorskip("tokenizers")
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False}
    # Byte-level tokenizers spell the 68 bytes that are not printable as the characters from 256 on.
    alphabet = map(chr, [*range(33, 127), *range(161, 173), *range(174, 256 + 68)])
    bpe = {"type": "BPE", "vocab": {c: i for i, c in enumerate(alphabet)}, "merges": []}
    tokenizer = {"version": "1.0", "model": bpe, "pre_tokenizer": byte_level, "decoder": byte_level}
    (save_model(tmp_path, CONFIG, make_weights()) / "tokenizer.json").write_text(
        json.dumps(tokenizer)
    )

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["generate.py", str(tmp_path), *arguments])
        example.main()
        return capsys.readouterr().out

    return run


def test_the_chat_template_frames_prompts_and_characters_are_printed_whole(
    example, command, tmp_path, monkeypatch
):
    def echo(model, prompts, *_):
        for at in range(max(map(len, prompts))):
            yield from ((i, p[at], at == len(p) - 1) for i, p in enumerate(prompts) if at < len(p))

    monkeypatch.setattr(example, "generate", echo)
    assert command("né 日本 🙂") == "né 日本 🙂\n"
    assert command("🙂🙂", "é") == "[2] é\n[1] 🙂🙂\n"
    template = "{{ bos_token }}{{ messages[0].content }}{% if add_generation_prompt %}>{% endif %}"
    config = {"bos_token": {"content": "<"}, "chat_template": template}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    assert (command("é"), command("é", "--raw")) == ("<é>\n", "é\n")
    (tmp_path / "chat_template.jinja").write_text("{{ messages[0].role }}")
    assert command("é") == "user\n"

    # Neither a byte order mark nor the settings of a training run may change a prompt.
    (tmp_path / "chat_template.jinja").write_text("{{ messages[0].role }}", "utf-8-sig")
    settings = json.loads((tmp_path / "tokenizer.json").read_text())
    settings["truncation"] = {"max_length": 2, "strategy": "LongestFirst", "stride": 0}
    (tmp_path / "tokenizer.json").write_text(json.dumps(settings), "utf-8-sig")
    assert command("é") == "user\n"
    (tmp_path / "chat_template.jinja").unlink()
    config["chat_template"] = [{"name": name, "template": name} for name in ("tools", "default")]
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    assert command("é") == "default\n"


def test_a_damaged_or_missing_file_is_named(example, command, javascript, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"misspelt/config\.json"):
        example.load(example.find("./misspelt"), "float32")
    (tmp_path / "generation_config.json").write_text("{")
    (tmp_path / "config.json").write_text(json.dumps(CONFIG), "utf-8-sig")
    with pytest.raises(ValueError, match=r"generation_config\.json: Expecting"):
        command("Hello")
    assert "generation_config.json: SyntaxError" in javascript(tmp_path, [1]).stderr


def test_a_seed_repeats_a_sampled_answer(command):
    sampled = partial(command, "Hello", "--tokens=24", "--dtype=float32", "--temperature=1")
    assert sampled("--seed=1") == sampled("--seed=1") != sampled("--seed=2")
    assert sampled("--top-k=1") == sampled("--top-p=0.001") == sampled("--temperature=0")


@pytest.mark.parametrize("shape", ["tiny", pytest.param("1B", marks=pytest.mark.gpu)])
def test_logits_match_those_of_transformers(example, backend, tmp_path, shape):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    config = SPELLINGS["old"] | {"initializer_range": 0.1}
    if shape == "1B":
        if backend == "cpu":
            pytest.skip("needs a GPU")
        config |= {"vocab_size": 128256, "hidden_size": 2048, "intermediate_size": 8192}
        config |= {"num_attention_heads": 32, "num_key_value_heads": 8, "head_dim": 64}
        config |= {"initializer_range": 0.02}
    torch.manual_seed(0)
    with torch.device(backend), torch.no_grad():
        config = transformers.AutoConfig.for_model(**config)
        theirs = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
        theirs.save_pretrained(tmp_path)
        theirs = transformers.AutoModelForCausalLM.from_pretrained(tmp_path, dtype=torch.float32)
        for dtype, tolerance in (("float32", 1e-3), ("bfloat16", 0.1)):
            answers, calls = answers_of(example, example.load(tmp_path, dtype), PROMPTS, 6, 32)
            texts = [torch.tensor([p + a[:-1]]) for p, a in zip(PROMPTS, answers, strict=True)]
            expected = torch.stack([theirs(text).logits[0, -6:] for text in texts], 1).cpu().numpy()
            error = np.concatenate(calls).reshape(expected.shape) - expected
            assert abs(error).max() < tolerance * expected.std()


@pytest.fixture
def javascript(backend):
    if not (BUILD / "node").exists() or not shutil.which("node"):
        pytest.skip("needs the binding for JavaScript")

    def run(folder, prompt, *arguments):
        return subprocess.run(
            ["node", EXAMPLE.with_suffix(".js"), folder, ",".join(map(str, prompt)), *arguments],
            env=os.environ | {"NODE_PATH": str(BUILD / "node"), "POLYKERN_BACKEND": backend},
            capture_output=True,
            text=True,
            timeout=120,
        )

    return run


@pytest.mark.parametrize("spelling", [None, *SPELLINGS])
def test_javascript_gives_the_same_tokens(javascript, tmp_path, spelling):
    weights = make_weights(has_biases=bool(spelling), has_head=bool(spelling))
    answer = partial(reference_answer, weights, PROMPTS[4], 20, is_scaled=bool(spelling))
    ends = [answer()[12]] if spelling else []
    config = SPELLINGS.get(spelling, CONFIG) | {"eos_token_id": ends}
    done = javascript(
        save_model(tmp_path, config, weights, len(ends) + 1), PROMPTS[4], "20", "float32"
    )
    assert (done.stderr, done.stdout) == ("", ",".join(map(str, answer(ends))) + "\n")


def test_javascript_quantises_as_python_does(javascript, example, tmp_path):
    model = example.load(save_model(tmp_path, CONFIG, make_weights()), "float32", 4)
    (answer,), _ = answers_of(example, model, PROMPTS[:1], 8, 1)
    assert answer != reference_answer(make_weights(), PROMPTS[0], 8)
    assert json.loads(f"[{javascript(tmp_path, PROMPTS[0], '8', 'float32', '4').stdout}]") == answer


@pytest.mark.parametrize(("config", "weights", "message"), UNIMPLEMENTED)
def test_javascript_refuses_the_same(javascript, tmp_path, config, weights, message):
    save_model(tmp_path, CONFIG | config, make_weights() | weights)
    done = javascript(tmp_path, PROMPTS[0], "4", "float32")
    assert (done.returncode, done.stdout) == (1, "")
    assert re.search(message, done.stderr)
