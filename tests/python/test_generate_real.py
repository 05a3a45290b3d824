"""examples/generate.py on a real model, against the answers of transformers in float32.

Normally one prompt runs. GENERATE_EXHAUSTIVE=1 runs all three, alone and then batched.
"""

import json
import os
import urllib.error
import urllib.request
from pathlib import Path

import pytest
from llama import answers_of, example_in
from locations import ROOT

import polykern as pk

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
RECORDED = json.loads((ROOT / "tests" / "data" / "smollm2-answers.json").read_bytes())


def hub_answers(endpoint):
    """The hub's own client retries, and may be set to wait for hours."""
    try:
        urllib.request.urlopen(f"{endpoint}/{MODEL}/resolve/main/config.json", timeout=3).close()
    except urllib.error.URLError as error:
        return isinstance(error, urllib.error.HTTPError)
    except TimeoutError:  # It took the request, and is slow.
        pass
    return True


@pytest.fixture(scope="module")
def example():
    with pk.Context(backend="cpu") as context:
        yield example_in(context)


@pytest.fixture(scope="module")
def folder(example):
    hub = pytest.importorskip("huggingface_hub")
    if isinstance(path := hub.try_to_load_from_cache(MODEL, "model.safetensors"), str):
        return Path(path).parent
    if hub.constants.HF_HUB_OFFLINE or not hub_answers(hub.constants.ENDPOINT):
        pytest.skip("no model hub answers")
    return example.find(MODEL)


def test_the_greedy_answer_is_that_of_transformers(folder, example):
    tokenizer, _ = example.load_tokenizer(folder)
    prompts = [tokenizer.encode(example.chat(folder, r["prompt"])).ids for r in RECORDED]
    assert prompts == [r["prompt_tokens"] for r in RECORDED]
    model = example.load(folder, "float32")
    assert answers_of(example, model, prompts[:1], 32, 1)[0] == [RECORDED[0]["tokens"]]


@pytest.mark.skipif("GENERATE_EXHAUSTIVE" not in os.environ, reason="needs GENERATE_EXHAUSTIVE=1")
@pytest.mark.parametrize("batch", [1, 3])
def test_three_answers_are_those_of_transformers_alone_and_batched(folder, example, batch):
    model, prompts = example.load(folder, "float32"), [r["prompt_tokens"] for r in RECORDED]
    assert answers_of(example, model, prompts, 32, batch)[0] == [r["tokens"] for r in RECORDED]


@pytest.mark.parametrize("recorded", RECORDED, ids=range(len(RECORDED)))
def test_transformers_gives_the_recorded_answers(folder, recorded):
    transformers = pytest.importorskip("transformers")
    prompt = transformers.AutoTokenizer.from_pretrained(folder).apply_chat_template(
        [{"role": "user", "content": recorded["prompt"]}],
        add_generation_prompt=True,
        return_tensors="pt",
    )
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype="float32")
    text = model.generate(**prompt, max_new_tokens=32, do_sample=False)
    assert text[0].tolist() == recorded["prompt_tokens"] + recorded["tokens"]
