// Node.js programs that work or hang. The argument says which.
const { execSync, spawn } = require("child_process");
const http = require("http");
const { Worker } = require("worker_threads");

function mix(x) {
  return (Math.imul(x, 31) + 7) | 0; // mix
}

function burn(rounds) {
  let x = 0;
  for (let i = 0; i < rounds; i++) x = mix(x); // burn
  return x;
}

function sixty(n) { return burn(6 * n); }
function thirty(n) { return burn(3 * n); }
function ten(n) { return burn(n); }

function serve(handler, then) {
  const server = http.createServer(handler).listen(0, "127.0.0.1", () => then(server.address().port));
}

function ask(port, then) {
  http.get({ host: "127.0.0.1", port }, (reply) => reply.resume().on("end", then));
}

function onRequest(hang) {
  serve(() => hang(), (port) => ask(port, () => {}));
}

const scenes = {
  split() {
    const n = 20000 + Math.floor(Math.random() * 20000);
    scenes.sum = sixty(n) + thirty(n) + ten(n);
    setImmediate(scenes.split);
  },
  // Closures and garbage, so that the collector moves the functions of sampled frames.
  busy() {
    serve((request, response) => {
      const rows = Array.from({ length: 300 }, (_, id) => ({ id, name: `row ${id * 7919 % 300}` }));
      rows.sort((a, b) => (a.name < b.name ? -1 : 1));
      response.end(JSON.stringify(rows.filter((row) => /^row \d*[05]$/.test(row.name))));
    }, (port) => {
      const again = () => ask(port, again);
      for (let i = 0; i < 8; i++) again();
    });
  },
  idle() {
    serve(() => {}, (port) => ask(port, () => {})); // A long poll.
    new Worker(`setImmediate(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0))`,
               { eval: true });
  },
  // As in Piscina, the worker never goes back to its event loop.
  pool() {
    const jobs = new Int32Array(new SharedArrayBuffer(4));
    new Worker(`const jobs = require("worker_threads").workerData;
      setImmediate(async () => {
        for (let done = 0; ; done++) {
          Atomics.wait(jobs, 0, done);
          await new Array(50000).fill(done).join();
        }
      });`, { eval: true, workerData: jobs });
    setInterval(() => Atomics.notify(jobs, 0, Atomics.add(jobs, 0, 1) + 1), 20);
  },
  handles() {
    serve(() => console.log("asked"), (port) => ask(port, () => {}));
    setTimeout(() => {}, 600000);
    spawn("sleep", ["600"], { stdio: "ignore" });
    spawn("sleep", ["600"], { stdio: "ignore" }).unref();
  },
  loop: () => onRequest(function drain() {
    for (let left = 1; left !== 0; left = (left + 2) % 1000); // loop
  }),
  calls: () => setTimeout(function retry() {
    for (let tries = 0; ; tries++) scenes.last = JSON.parse(`[${tries}]`); // calls
  }),
  promises: () => setTimeout(async function poll() {
    while (!scenes.done) await Array(1000).fill(0).join(); // promises
  }),
  regexp: () => onRequest(function validate() {
    return /^(a+)+$/.test(`${"a".repeat(60)}!`); // regexp
  }),
  child: () => onRequest(function convert() {
    execSync("exec sleep 600"); // child
  }),
  atomics: () => setImmediate(function lock() {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0); // atomics
  }),
};

scenes[process.argv[2]]();
console.log("ready");
