// The types that the files of this folder share with the addon.

/** Stands for a runtime value or a context, and releases it once collected. */
export type Token = { readonly brand: 'token' };

export interface Operations {
  open(owner: null, ...settings: string[]): Token;
  close(owner: Token): void;
  eval(owner: Token, source: string): any;
  synchronize(owner: Token): void;
  stats(owner: Token): Record<string, number>;
  options(owner: Token): { name: string; value: string }[];
  finishAll(owner: null): void;
  /** Undefined if the result is the callee. */
  call(owner: Token, callee: Token, ...args: unknown[]): any;
  invoke(owner: Token, self: Token, name: string, ...args: unknown[]): any;
  /** Undefined if there is no such member. */
  member(owner: Token, self: Token, name: string): any;
  members(owner: Token, self: Token): string[];
  length(owner: Token, self: Token): number;
  get(owner: Token, self: Token, index: number): any;
  set(owner: Token, self: Token, index: number, item: unknown): void;
  slice(owner: Token, self: Token, ...startCountStep: number[]): any;
  assign(owner: Token, self: Token, source: unknown): void;
  describe(owner: Token, self: Token): string;
  list(owner: null, ...items: unknown[]): Token;
  record(owner: null, ...namesThenValues: unknown[]): Token;
  read(owner: Token, self: Token, into: ArrayBufferView): void;
  readLater(owner: Token, self: Token, into: ArrayBufferView): Promise<void>;
  /** Undefined if the copy would have to wait, and may not. */
  snapshot(owner: Token, self: Token, mayWait: boolean): any;
}

export type Helpers = Record<string, (...args: any[]) => unknown>;
