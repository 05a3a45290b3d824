// Continues a list of token ids with a language model of the Llama family, greedily.
// It is the model of generate.py, for one sequence. FOLDER has config.json and the weights.
//
//   node examples/generate.js FOLDER 1,4093,198 [NEW_TOKENS [DTYPE [BITS]]]
'use strict';

const fs = require('node:fs');
const { CU } = require('polykern');

const { nn } = CU;
const BLOCK = 16; // the tokens in a block of the key-value cache

/** @type {(name: string, value: unknown, ...implemented: unknown[]) => void} */
function expect(name, value, ...implemented) {
  if (implemented.includes(value)) return;
  const choices = JSON.stringify(implemented);
  throw new Error(`${name} is ${JSON.stringify(value)}, but this example implements ${choices}`);
}

/** @type {(config: any, size: number) => any} */
function ropeFrequencies(config, size) {
  const rope = { ...config, ...(config.rope_scaling ?? config.rope_parameters) };
  const kind = rope.rope_type ?? rope.type ?? 'default';
  expect('rope_type', kind, 'default', 'llama3');
  expect('partial_rotary_factor', rope.partial_rotary_factor ?? 1, 1);
  const rates = Array.from({ length: size / 2 }, (_, i) => {
    const rate = (rope.rope_theta ?? 10000) ** ((-2 * i) / size);
    if (kind === 'default') return rate;
    // This slows the rotations that made few turns over a training text.
    const { low_freq_factor: low, high_freq_factor: high } = rope;
    const turns = (rate * rope.original_max_position_embeddings) / (2 * Math.PI);
    const kept = Math.min(Math.max((turns - low) / (high - low), 0), 1);
    return rate * (kept + (1 - kept) / rope.factor);
  });
  return CU.asarray(rates, 'float32');
}

/** @type {(path: string, isOptional?: boolean) => any} */
function readJson(path, isOptional = false) {
  if (isOptional && !fs.existsSync(path)) return {};
  const text = fs.readFileSync(path, 'utf8').trimStart(); // which drops a byte order mark
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Error(`${path}: ${error}`);
  }
}

/** @type {(folder: string) => Map<string, any>} */
function loadWeights(folder) {
  const shards = readJson(`${folder}/model.safetensors.index.json`, true).weight_map;
  const files = shards ? [...new Set(Object.values(shards))] : ['model.safetensors'];
  return new Map(files.flatMap((file) => Object.entries(CU.load(`${folder}/${file}`))));
}

/**
 * Gives a function that reads a sequence's next tokens, and returns the logits that follow them.
 * @type {(config: any, weights: Map<string, any>, length: number, dtype: string, bits?: number) =>
 *   (tokens: any, positions: any) => any}
 */
function llama(config, weights, length, dtype, bits) {
  expect('model_type', config.model_type, 'llama', 'mistral', 'qwen2');
  expect('hidden_act', config.hidden_act ?? 'silu', 'silu');
  expect('quantization_config', config.quantization_config ?? null, null);
  const longest = Math.min(config.max_position_embeddings, config.sliding_window ?? Infinity);
  if (length > longest) throw new Error(`this model takes ${longest} tokens at most`);
  const { hidden_size: size, rms_norm_eps: eps = 1e-6, num_attention_heads: heads } = config;
  const kvHeads = config.num_key_value_heads ?? heads;
  const headSize = config.head_dim ?? size / heads;
  const frequencies = ropeFrequencies(config, headSize);
  const blocks = Math.ceil(length / BLOCK);

  /** @type {(...names: string[]) => any} */
  function take(...names) {
    const missing = names.find((name) => !weights.has(name));
    if (missing) throw new Error(`the model has no ${missing}`);
    const joined = CU.concat(names.map((name) => weights.get(name)));
    names.forEach((name) => weights.delete(name));
    return joined.astype(dtype, { copy: false });
  }
  /** @type {(...names: string[]) => [weight: any, bias: any]} */
  function linear(...names) {
    const weight = take(...names.map((name) => `${name}.weight`));
    const bias = weights.has(`${names[0]}.bias`) ? take(...names.map((n) => `${n}.bias`)) : null;
    return [bits ? nn.quantize(weight, bits) : weight, bias];
  }
  const names = Array.from({ length: config.num_hidden_layers }, (_, i) => `model.layers.${i}`);
  const layers = names.map((name) => ({
    attentionNorm: take(`${name}.input_layernorm.weight`),
    qkv: linear(...['q', 'k', 'v'].map((part) => `${name}.self_attn.${part}_proj`)),
    out: linear(`${name}.self_attn.o_proj`),
    mlpNorm: take(`${name}.post_attention_layernorm.weight`),
    gate: linear(`${name}.mlp.gate_proj`),
    up: linear(`${name}.mlp.up_proj`),
    down: linear(`${name}.mlp.down_proj`),
    cache: nn.kv_cache(blocks, BLOCK, kvHeads, headSize, dtype),
  }));
  const norm = take('model.norm.weight');
  const embedding = linear('model.embed_tokens');
  const isTied = config.tie_word_embeddings && !weights.has('lm_head.weight');
  const head = isTied ? embedding : linear('lm_head');
  const unused = [...weights.keys()].find((name) => !name.endsWith('inv_freq'));
  if (unused) throw new Error(`this example has no use for the weight ${unused}`);

  // The sequence has every block, in order, so a token's slot is its position.
  const ownBlocks = CU.arange(blocks);
  return (tokens, positions) => {
    // Each token is a row that sees the cache up to its own position, even in a prompt.
    const count = tokens.length;
    const [table, lengths] = [CU.broadcast_to(ownBlocks, [count, blocks]), CU.add(positions, 1)];
    let h = nn.embedding(tokens, embedding[0]);
    for (const layer of layers) {
      let x = nn.rms_norm(h, size, layer.attentionNorm, eps);
      const qkv = nn.linear(x, ...layer.qkv).reshape(count, -1, headSize);
      const qk = nn.rope(qkv.at([], [0, heads + kvHeads]), positions, frequencies);
      nn.cache_write(layer.cache, qk.at([], [heads]), qkv.at([], [heads + kvHeads]), positions);
      x = nn.paged_attention(qk.at([], [0, heads]), layer.cache, table, lengths);
      h = CU.add(h, nn.linear(x.reshape(count, -1), ...layer.out));
      x = nn.rms_norm(h, size, layer.mlpNorm, eps);
      x = CU.multiply(nn.silu(nn.linear(x, ...layer.gate)), nn.linear(x, ...layer.up));
      h = CU.add(h, nn.linear(x, ...layer.down));
    }
    return nn.linear(nn.rms_norm(h.at([-1]), size, norm, eps), ...head);
  };
}

function main() {
  const [folder, ids = '', limit = '32', dtype = 'bfloat16', bits = '0'] = process.argv.slice(2);
  if (!/^\d+(,\d+)*$/.test(ids) || !/^[1-9]\d*$/.test(limit) || !/^[048]$/.test(bits)) {
    throw new Error('usage: generate.js FOLDER ID,ID,... [NEW_TOKENS [DTYPE [BITS]]]');
  }
  const prompt = ids.split(',').map(Number);
  const length = prompt.length + Number(limit);
  const config = readJson(`${folder}/config.json`);
  const generation = readJson(`${folder}/generation_config.json`, true);
  const ends = generation.eos_token_id ?? config.eos_token_id;
  const model = llama(config, loadWeights(folder), length, dtype, Number(bits));

  let positions = CU.arange(prompt.length);
  let tokens = nn.sample(model(CU.asarray(prompt), positions), { temperature: 0 });
  for (let left = Number(limit) - 1; ; left--) {
    const unread = tokens;
    // The next step is queued first, so the device stays busy while the host handles this token.
    positions = CU.add(positions.at([-1]), 1);
    if (left > 0) tokens = nn.sample(model(tokens, positions), { temperature: 0 });
    const token = Number(unread[0]);
    const isLast = left === 0 || [ends].flat().includes(token);
    process.stdout.write(`${token}${isLast ? '\n' : ','}`);
    if (isLast) break;
  }
}

try {
  main();
} catch (error) {
  console.error(`generate.js: ${/** @type {Error} */ (error).message}`);
  process.exitCode = 1;
}
