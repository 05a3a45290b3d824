// Wraps kernels, functions, namespaces and other objects in proxies that expose their members.
'use strict';

const { inspect } = require('node:util');
const { addon } = require('./addon');
const { HANDLE, indexOf, lower, lowerArguments } = require('./arguments');
const { failure } = require('./errors');

/**
 * @typedef {import('./internal').Handle} Handle
 * @typedef {object} State
 * @property {Handle} owner
 * @property {Handle} handle
 * @property {boolean} isSequence
 * @property {Map<string, unknown>} [functions] Those found so far, if members never change
 */

const STATE = Symbol('state');
const PK_CALLABLE = 1;
const PK_SEQUENCE = 2;

/** @this {any} */
function describe() {
  const { owner, handle } = this[STATE];
  return addon.describe(owner, handle);
}

/** @this {any} */
function* items() {
  for (let i = 0, length = this.length; i < length; i++) yield this[i];
}

/** @type {(state: State, name: string) => unknown} */
function find(state, name) {
  const known = state.functions?.get(name);
  if (known !== undefined) return known;
  const { owner, handle, isSequence } = state;
  if (isSequence && name === 'length') return addon.length(owner, handle);
  const index = indexOf(name);
  if (index !== undefined) return addon.get(owner, handle, index);
  const member = addon.member(owner, handle, name);
  if (typeof member === 'function') state.functions?.set(name, member);
  return member;
}

/** @type {ProxyHandler<any>} */
const handler = {
  apply: undefined, // Every call looks up this trap, and an own property is found fastest.
  get(target, key) {
    const state = target[STATE];
    if (key === HANDLE) return state.handle;
    if (key === Symbol.toPrimitive || key === 'toString') return describe;
    if (key === Symbol.iterator && state.isSequence) return items;
    const member = typeof key === 'string' ? find(state, key) : undefined;
    return member === undefined ? target[key] : member;
  },
  set(target, key, item) {
    const { owner, handle } = target[STATE];
    const index = typeof key === 'string' ? indexOf(key) : undefined;
    if (index === undefined) throw failure('TYPE', `the member ${String(key)} cannot be assigned`);
    addon.set(owner, handle, index, lower(item));
    return true;
  },
  has(target, key) {
    if (typeof key !== 'string') return key in target;
    const { owner, handle, isSequence } = target[STATE];
    const index = indexOf(key);
    if (index !== undefined) return isSequence && index >= 0 && index < addon.length(owner, handle);
    return key in target || find(target[STATE], key) !== undefined;
  },
  ownKeys(target) {
    return addon.members(target[STATE].owner, target[STATE].handle);
  },
  getOwnPropertyDescriptor(target, key) {
    const { owner, handle } = target[STATE];
    if (typeof key !== 'string' || !addon.members(owner, handle).includes(key)) return undefined;
    return { get: () => find(target[STATE], key), enumerable: true, configurable: true };
  },
};

/** @type {(state: State, target: any) => any} */
function proxyFor(state, target) {
  target[STATE] = state;
  target[inspect.custom] = describe; // inspect() reads this from the target, bypassing the proxy.
  return new Proxy(target, handler);
}

/** @type {(owner: Handle, handle: Handle, traits: number) => any} */
function wrapObject(owner, handle, traits) {
  /** @type {(...args: unknown[]) => unknown} */
  const call = (...args) => {
    const result = addon.call(owner, handle, ...lowerArguments(args));
    return result === undefined ? self : result;
  };
  const state = { owner, handle, isSequence: (traits & PK_SEQUENCE) !== 0 };
  const self = proxyFor(state, traits & PK_CALLABLE ? call : {});
  return self;
}

/** The method of an array. It gets a handle of its own only if more is done than to call it. */
class MethodState {
  /** @param {Handle} owner @param {Handle} array @param {string} name */
  constructor(owner, array, name) {
    this.owner = owner;
    this.array = array;
    this.name = name;
    this.isSequence = false;
  }

  /** @returns {Handle} */
  get handle() {
    return addon.member(this.owner, this.array, this.name)[HANDLE];
  }
}

/** @type {(owner: Handle, array: Handle, name: string) => any} */
function wrapMethod(owner, array, name) {
  /** @type {(...args: unknown[]) => unknown} */
  const call = (...args) => addon.invoke(owner, array, name, ...lowerArguments(args));
  return proxyFor(new MethodState(owner, array, name), call);
}

/**
 * Makes a namespace remember its functions, since wrapping one costs more than calling it.
 * @type {(namespace: any) => any}
 */
function cacheFunctions(namespace) {
  namespace[STATE].functions = new Map();
  return namespace;
}

/**
 * Wraps a namespace that is looked up only when it is first used.
 * @type {(resolve: () => any) => any}
 */
function deferNamespace(resolve) {
  const state = {
    get owner() {
      return resolve()[STATE].owner;
    },
    get handle() {
      return resolve()[STATE].handle;
    },
    isSequence: false,
    functions: new Map(),
  };
  return proxyFor(state, {});
}

module.exports = { cacheFunctions, deferNamespace, wrapMethod, wrapObject };
