// Runs a WASI command that needs only the standard streams. Node's own WASI is experimental, and version 20 aborted on
// programs whose memory grows large.
const fs = require("node:fs");
const UNSUPPORTED = 58;

// Moves the first piece that is not empty: callers must expect less than they asked for.
const stream = (move) => (file, pieces, count, moved) => {
  const { buffer } = instance.exports.memory;
  const words = new Uint32Array(buffer, pieces, 2 * count);
  const at = 2 * Math.max(0, words.filter((_, i) => i % 2).findIndex((size) => size > 0));
  new Uint32Array(buffer, moved, 1)[0] = move(file, new Uint8Array(buffer, words[at], words[at + 1]));
  return 0;
};
const calls = { fd_read: stream(fs.readSync), fd_write: stream(fs.writeSync), proc_exit: process.exit };
const instance = new WebAssembly.Instance(new WebAssembly.Module(fs.readFileSync(process.argv[2])), {
  wasi_snapshot_preview1: new Proxy(calls, { get: (known, name) => known[name] ?? (() => UNSUPPORTED) }),
});
instance.exports._start();
