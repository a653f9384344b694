// Takes the time that its argument gives, in milliseconds of CPU: 60, 30 and 10% of it in three functions.
'use strict';

function now() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

function mix(total, i) {
  return (Math.imul(total, 31) + i % 7) | 0;
}

function spin(until) {
  let total = 0;
  while (now() < until)
    for (let i = 0; i < 50000; i++) total = mix(total, i);
  return total;
}

function sixty(step) {
  return spin(now() + 6 * step);
}

const thirty = (step) => spin(now() + 3 * step);

class Work {
  ten(step) {
    return spin(now() + step);
  }
}

function main() {
  const step = Number(process.argv[2]) / 100;
  for (let round = 0; round < 10; round++) {
    sixty(step);
    thirty(step);
    new Work().ten(step);
  }
}

main();
