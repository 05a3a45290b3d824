"""Measures what quantising costs: a model's perplexity on a text, with and without it.

python benchmarks/perplexity.py HuggingFaceTB/SmolLM2-135M-Instruct book.txt
"""

import argparse
import math
import runpy
from pathlib import Path
from typing import Any

import polykern as pk

EXAMPLE = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "generate.py"))
WINDOW = 512  # tokens, which are read with no earlier text


def perplexity(model: Any, tokens: list[int]) -> float:
    blocks = list(range(WINDOW // EXAMPLE["BLOCK"]))
    caches, total = model.new_caches(len(blocks)), 0.0
    for start in range(0, len(tokens) - 1, WINDOW):
        text = tokens[start : start + WINDOW + 1]
        logits = model.logits(model.prefill(text[:-1], blocks, caches))
        chances = pk.nn.log_softmax(logits, -1, "float32")
        total += float(chances[pk.arange(len(chances)), text[1:]].sum())
    return math.exp(-total / (len(tokens) - 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", help="a name on Hugging Face, or a folder")
    parser.add_argument("text", type=Path)
    parser.add_argument(
        "--tokens", type=int, default=4096, help="how many of the text's to predict"
    )
    parser.add_argument("--dtype", default="float32")
    args = parser.parse_args()
    folder = EXAMPLE["find"](args.model)
    tokenizer, _ = EXAMPLE["load_tokenizer"](folder)
    tokens = tokenizer.encode(args.text.read_text("utf-8")).ids[: args.tokens + 1]
    plain = perplexity(EXAMPLE["load"](folder, args.dtype), tokens)
    print(f"{args.dtype:8} {plain:8.3f}", flush=True)
    for bits in (8, 4):
        quantised = perplexity(EXAMPLE["load"](folder, args.dtype, bits), tokens)
        print(f"{bits} bits   {quantised:8.3f} {quantised / plain - 1:+7.2%}", flush=True)


if __name__ == "__main__":
    main()
