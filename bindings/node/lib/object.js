// Kernels, functions, namespaces and the like: proxies whose properties are the runtime's members.
'use strict';

const { inspect } = require('node:util');
const { addon } = require('./addon');
const { TOKEN, indexOf, lower, lowerArguments } = require('./arguments');
const { failure } = require('./errors');

/**
 * @typedef {import('./internal').Token} Token
 * @typedef {{ readonly owner: Token, readonly token: Token, readonly isSequence: boolean }} Handle
 */

const HANDLE = Symbol('handle');
const PK_CALLABLE = 1;
const PK_SEQUENCE = 2;

/** @this {any} */
function describe() {
  const { owner, token } = this[HANDLE];
  return addon.describe(owner, token);
}

/** @this {any} */
function* items() {
  for (let i = 0, length = this.length; i < length; i++) yield this[i];
}

/** @type {(handle: Handle, name: string) => unknown} */
function find({ owner, token, isSequence }, name) {
  if (isSequence && name === 'length') return addon.length(owner, token);
  const index = indexOf(name);
  return index === undefined ? addon.member(owner, token, name) : addon.get(owner, token, index);
}

/** @type {ProxyHandler<any>} */
const handler = {
  apply: undefined, // every call looks for this, and finds it soonest here
  get(target, key) {
    const handle = target[HANDLE];
    if (key === TOKEN) return handle.token;
    if (key === Symbol.toPrimitive || key === 'toString') return describe;
    if (key === Symbol.iterator && handle.isSequence) return items;
    const member = typeof key === 'string' ? find(handle, key) : undefined;
    return member === undefined ? target[key] : member;
  },
  set(target, key, item) {
    const { owner, token } = target[HANDLE];
    const index = typeof key === 'string' ? indexOf(key) : undefined;
    if (index === undefined) throw failure('TYPE', `the member ${String(key)} cannot be assigned`);
    addon.set(owner, token, index, lower(item));
    return true;
  },
  has(target, key) {
    if (typeof key !== 'string') return key in target;
    const { owner, token, isSequence } = target[HANDLE];
    const index = indexOf(key);
    if (index !== undefined) return isSequence && index >= 0 && index < addon.length(owner, token);
    return key in target || find(target[HANDLE], key) !== undefined;
  },
  ownKeys(target) {
    return addon.members(target[HANDLE].owner, target[HANDLE].token);
  },
  getOwnPropertyDescriptor(target, key) {
    const { owner, token } = target[HANDLE];
    if (typeof key !== 'string' || !addon.members(owner, token).includes(key)) return undefined;
    return { get: () => find(target[HANDLE], key), enumerable: true, configurable: true };
  },
};

/** @type {(handle: Handle, target: any) => any} */
function proxyFor(handle, target) {
  target[HANDLE] = handle;
  target[inspect.custom] = describe; // which is looked for behind the proxy
  return new Proxy(target, handler);
}

/** @type {(owner: Token, token: Token, traits: number) => any} */
function wrapObject(owner, token, traits) {
  /** @type {(...args: unknown[]) => unknown} */
  const call = (...args) => {
    const result = addon.call(owner, token, ...lowerArguments(args));
    return result === undefined ? self : result;
  };
  const handle = { owner, token, isSequence: (traits & PK_SEQUENCE) !== 0 };
  const self = proxyFor(handle, traits & PK_CALLABLE ? call : {});
  return self;
}

/**
 * A namespace that is not looked up until it is used.
 * @type {(resolve: () => any) => any}
 */
function deferNamespace(resolve) {
  const handle = {
    get owner() {
      return resolve()[HANDLE].owner;
    },
    get token() {
      return resolve()[HANDLE].token;
    },
    isSequence: false,
  };
  return proxyFor(handle, {});
}

module.exports = { deferNamespace, wrapObject };
