import { createRequire } from "node:module";

const require = createRequire(import.meta.url);

/** A new instance of the crate in `src`, from the bindings that scripts/wasm generates. */
export function createInstance() {
  const path = require.resolve(process.env.WASM_BINDINGS);
  delete require.cache[path];
  return require(path);
}
