// Node's fetch against the reference server at the given loopback URL.
import assert from "node:assert/strict";

const call = (target, options) => fetch(process.argv[2] + target, options);
const text = async (target, options) => (await call(target, options)).text();

assert.equal(await text("/plaintext"), "Hello, World!");
assert.equal((await text("/stream/5000000")).length, 5_000_000);
assert.equal((await text("/bytes/100000")).length, 100_000);
const body = new Blob(["in ", "chunks"]).stream();
assert.equal(await text("/count", { method: "POST", body, duplex: "half" }), "9");

const events = (await call("/events")).body.pipeThrough(new TextDecoderStream()).getReader();
await text("/wake", { method: "POST", body: "one\ntwo" });
for (let seen = ""; !seen.includes("data: one\ndata: two\n\n"); ) {
  const { value, done } = await events.read();
  assert(!done, "the stream stays open");
  seen += value;
}
await events.cancel();
console.log("all well");
process.exit();
