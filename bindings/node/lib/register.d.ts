import * as polykern from './index';

declare global {
  const Polyglot: typeof polykern.Polyglot;
}
