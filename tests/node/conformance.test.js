// Runs the cases that every host language shares. tests/conformance/README.md has the format.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const pk = require('polykern');

class Thrown extends Error {}

const DENSE = { int32: Int32Array, float32: Float32Array, float64: Float64Array };
const FLOATS = { inf: Infinity, '-inf': -Infinity };
const isNumber = (value) => typeof value === 'number' || typeof value === 'bigint';

function same(actual, expected) {
  if (Array.isArray(expected)) {
    assert.equal(actual.length, expected.length);
    expected.forEach((item, i) => same(actual[i], item));
  } else if (isNumber(actual) && isNumber(expected) && !Number.isNaN(expected)) {
    assert.ok(actual >= expected && actual <= expected, `${actual} is not ${expected}`);
  } else if (expected instanceof pk.Complex) {
    assert.ok(actual instanceof pk.Complex);
    same([actual.real, actual.imag], [expected.real, expected.imag]);
  } else {
    assert.equal(actual, expected);
  }
}

// JavaScript answers a missing member with undefined, which the suite counts as the error.
function member(value, name) {
  const found = value[name];
  if (found === undefined) throw Object.assign(new Error(name), { code: 'PK_ERR_NAME' });
  return found;
}

const item = (sequence, indices) => indices.reduce((part, index) => part[index], sequence);

function asRange([start, count, step]) {
  const stop = start + count * step;
  return [start, stop < 0 ? null : stop, step];
}

function evaluator(context) {
  const variables = { CU: context.CU };

  // These take their operands as they stand.
  const forms = {
    int: (text) => BigInt(text),
    float: (text) => FLOATS[text] || Number(text),
    let(name, value) {
      variables[name] = evaluate(value);
    },
    slice: (array, ...ranges) => evaluate(array).at(...ranges.map(asRange)),
    function: (names, body) => (...args) => {
      assert.equal(args.length, names.length);
      names.forEach((name, i) => (variables[name] = args[i]));
      return evaluate(body);
    },
    repeat(name, count, ...steps) {
      for (let turn = 0; turn < count; turn++) {
        variables[name] = turn;
        steps.forEach(evaluate);
      }
    },
    fails(kind, fragment, step) {
      assert.throws(() => evaluate(step), (error) => {
        if (kind === 'host') assert.ok(error instanceof Thrown, error);
        else assert.equal(error.code, `PK_ERR_${kind.toUpperCase()}`, error);
        assert.ok(error.message.includes(fragment), error);
        return true;
      });
    },
  };

  const operations = {
    text: (...lines) => lines.join('\n'),
    list: (...items) => items,
    complex: (real, imaginary) => new pk.Complex(real, imaginary),
    position: (number) => number,
    positions: (...numbers) => numbers,
    eval: (source) => context.eval(source),
    call: (callee, ...args) => callee(...args),
    keywords: (callee, record, ...args) => callee(...args, record),
    member,
    invoke: (value, name, ...args) => Reflect.apply(member(value, name), value, args),
    length: (sequence) => sequence.length,
    get: (sequence, ...indices) => item(sequence, indices),
    set(array, ...rest) {
      const [index, value] = rest.splice(-2);
      item(array, rest)[index] = value;
    },
    assign: (array, source) => array.assign(source),
    select: (array, ...subscripts) => array.at(...subscripts.map((each) => each ?? [])),
    store: (array, source, ...rest) => array.assign(source, ...rest.map((each) => each ?? [])),
    items: (sequence) => [...sequence],
    write: (array, type, ...numbers) => array.copyFrom(DENSE[type].from(numbers, Number)),
    read(array, type) {
      const dense = new DENSE[type](array.length);
      array.copyTo(dense);
      return [...dense];
    },
    throw(message) {
      throw new Thrown(message);
    },
    synchronize: () => context.synchronize(),
    stat: (name) => context.stats()[name],
    close: () => context.close(),
    same,
  };

  function evaluate(expression) {
    if (Array.isArray(expression)) {
      const [name, ...operands] = expression;
      return name in forms ? forms[name](...operands) : operations[name](...operands.map(evaluate));
    }
    if (typeof expression === 'string' && expression.startsWith('$')) {
      return variables[expression.slice(1)];
    }
    if (typeof expression !== 'object' || expression === null) return expression;
    return Object.fromEntries(Object.entries(expression).map(([key, v]) => [key, evaluate(v)]));
  }

  return evaluate;
}

function run({ options, steps }) {
  const context = new pk.Context(options);
  const evaluate = evaluator(context);
  try {
    for (const step of steps) assert.doesNotThrow(() => evaluate(step), JSON.stringify(step));
  } finally {
    context.close();
  }
}

const folder = path.join(__dirname, '../conformance/cases');
const files = fs.readdirSync(folder).filter((file) => file.endsWith('.json'));
assert.notEqual(files.length, 0);
for (const file of files) {
  const suite = JSON.parse(fs.readFileSync(path.join(folder, file), 'utf8'));
  assert.equal(suite.version, 1);
  for (const each of suite.cases) test(`${file}: ${each.name}`, () => run(each));
}
