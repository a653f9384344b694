// For as many milliseconds as its argument gives: makes functions that differ only in name, has them
// optimized and deoptimized, and drops them. Each full collection moves what is left.
'use strict';
const v8 = require('v8');
const vm = require('vm');

v8.setFlagsFromString('--expose-gc');
const collect = vm.runInNewContext('gc');

const callees = [0, 1, 2, 3, 4, 5, 6].map((n) => vm.runInThisContext(
  `(function callee_${n}(x) { for (let i = 0; i < 40; i++) x = (x * 3 + i) % 1009; return x; })`, 'callees.js'));

// Its names tell its callee, its file and its lines.
function make(n) {
  const source = `${'\n'.repeat(n % 5)}(function (callee) {
    function inner_${n}(x) { return callee(x) + 1; }
    return function made_${n}(x, count) { while (count-- > 0) x = inner_${n}(x); return x; };
  })`;
  return vm.runInThisContext(source, `made_${n}.js`)(callees[n % 7]);
}

function main() {
  const end = Date.now() + Number(process.argv[2]);
  for (let n = 100000; Date.now() < end; n++) {
    const made = make(n);
    for (let i = 0; i < 40; i++) made(i, 1000);
    made(0.5, 500);
    made('7', 500);
    if (n % 4 === 0) collect();
  }
}

main();
