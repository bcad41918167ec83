// Sleeps under a call of each of V8's tiers, on two threads, and prints V8's own backtraces.
// It needs --allow-natives-syntax, which is only to choose the tiers.
const fs = require("fs");
const { Worker, isMainThread } = require("worker_threads");

const intrinsic = (name, f) => new Function("f", `return %${name}(f)`)(f);
const cell = new Int32Array(new SharedArrayBuffer(4));
let sleeping = false;

function report() {
  Error.stackTraceLimit = Infinity;
  Error.prepareStackTrace = (_, calls) => calls.slice(1).map(
    (call) => [call.getFunctionName(), call.getFileName(), call.getLineNumber()]);
  fs.writeSync(1, `${JSON.stringify(new Error().stack)}\n`);
  return 0;
}

function größe线程() {
  if (sleeping) Atomics.wait(cell, 0, report());
}

class Shelf {
  constructor() {
    [1].forEach(function each() {
      größe线程();
    });
  }
}

const shelves = {};
shelves.make = function () {
  return new Shelf();
};

function inlined(n) {
  n += 1;
  return shelves.make() && n;
}

function turbofan(n) {
  n *= 2;
  return inlined(n) + 1;
}

function maglev(n) {
  n += 3;
  return turbofan(n) + 1;
}

function baseline(n) {
  for (let i = 0; i < 2; i++) n += 100000 + i; // Its bytecode has a prefix.
  n = maglev(n);
  return n + 1;
}

function interpreted() {
  const n = baseline(1);
  return n + 1;
}

if (isMainThread) new Worker(__filename);
intrinsic("NeverOptimizeFunction", shelves.make);
for (const f of [inlined, turbofan, maglev]) intrinsic("PrepareFunctionForOptimization", f);
baseline(1);
baseline(2);
intrinsic("OptimizeFunctionOnNextCall", turbofan);
turbofan(1);
if (parseInt(process.versions.node) >= 24) intrinsic("OptimizeMaglevOnNextCall", maglev);
maglev(1);
intrinsic("CompileBaseline", baseline);
sleeping = true;
setTimeout(interpreted, 1);
