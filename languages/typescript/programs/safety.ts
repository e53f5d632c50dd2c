// Receives a frame and sends it back, with the mistake that bench/safety names.
import { open } from "../src/index.js";

const [name, mistake] = process.argv.slice(2);
using context = open([name!]);
await context.waitForLinks();
const port = context.ports[0]!;
const batch = context.createBatch();
while (batch.length === 0) port.receive(batch, 1);
const frame = batch.frame(0);

const offset = mistake === "out-of-bounds" ? frame.length : frame.length - 1;
frame.setUint8(offset, 0xee);
console.log(`byte ${frame.getUint8(offset)}`);
if (mistake === "overflow") {
  console.log(`sum ${Number.MAX_SAFE_INTEGER} ${Number.MAX_SAFE_INTEGER + frame.length}`);
}
port.send(batch);
if (mistake === "use-after-send") {
  frame.setUint8(0, 0xee);
  console.log(`stale ${frame.getUint8(0)}`);
}
