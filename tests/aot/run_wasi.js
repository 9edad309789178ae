// Runs a WASI command on this process's standard streams.
const { WASI } = require("node:wasi");
const wasi = new WASI({ version: "preview1", returnOnExit: true });
const code = new WebAssembly.Module(require("node:fs").readFileSync(process.argv[2]));
process.exitCode = wasi.start(new WebAssembly.Instance(code, { wasi_snapshot_preview1: wasi.wasiImport }));
