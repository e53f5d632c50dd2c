// Runs the driver's register accessors for docs/conformance.md.
import { writeSync } from "node:fs";
import { createInterface } from "node:readline";
import { Registers } from "../src/ixgbe/registers.js";
import { Mapping, openFile } from "../src/platform/native.js";
import { MappedBar } from "../src/platform/region.js";

const [path, ...others] = process.argv.slice(2);
if (path === undefined || others.length > 0) {
  writeSync(2, "usage: probe FILE\n");
  process.exit(2);
}
const bar = new MappedBar(new Mapping(openFile(path), 0n, 4096));
const registers = new Registers({ name: path, bar });
const doorbell = bar.doorbell(0x14);

function probe(count: number): number {
  let sum = 0;
  for (let turn = 0; turn < count; turn++) {
    if (registers.has(0x00, 0x100)) sum += 1;
    registers.read(0x04);
    sum += registers.read(0x08);
    sum += registers.read(0x08);
    registers.write(0x0c, 1);
    registers.write(0x0c, 2);
    registers.set(0x10, 0x100);
    doorbell.ring(3);
  }
  return sum;
}

for await (const line of createInterface({ input: process.stdin })) {
  writeSync(1, `${probe(Number(line))}\n`);
}
