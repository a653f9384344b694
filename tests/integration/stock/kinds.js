// Runs the kinds of code that its arguments name, each for 300 ms of CPU time.
'use strict';
const { Worker, isMainThread } = require('worker_threads');
const crypto = require('crypto');
const vm = require('vm');
const zlib = require('zlib');

const MILLISECONDS = 300;

function now() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

function spin() {
  let total = 0;
  for (const end = now() + MILLISECONDS; now() < end;)
    for (let i = 0; i < 100000; i++) total = (total * 31 + i) % 1009;
  return total;
}

function repeat(work) {
  for (const end = now() + MILLISECONDS; now() < end;) work();
}

function* produce() {
  yield spin();
}

function inThread() {
  spin();
}

function descend(depth) {
  return depth > 1 ? descend(depth - 1) + 1 : spin();
}

const data = crypto.randomBytes(100000).toString('hex');
const shop = {};
shop.inferred = function () { spin(); };

const kinds = {
  start() { spin(); }, // a busy collector may find V8 late
  thread() { setImmediate(() => new Worker(__filename)); },
  generator() { [...produce()]; },
  async awaited() { await null; spin(); },
  builtin() { [1].forEach(function each() { spin(); }); },
  compress() { repeat(() => zlib.deflateSync(data)); },
  callback() { JSON.stringify({ toJSON() { spin(); } }); },
  pattern() { repeat(() => /(\d+)[a-f]+x/.test(data)); },
  names() { shop.inferred(); },
  beyondAscii() { (function 計算() { (function größe() { spin(); })(); })(); },
  recurse() { descend(300); },
  overflow() { descend(2000); },

  // V8 keeps the names of so many captured variables in another way.
  crowded() {
    const names = Array.from({ length: 80 }, (_, i) => `v${i}`).join();
    vm.runInThisContext(`(function many(spin) { let ${names}; spin(); return () => [${names}]; })`, 'kinds.js')(spin);
  },
};

if (isMainThread) for (const name of process.argv.slice(2)) kinds[name]();
else inThread();
