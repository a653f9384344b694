// For each line of input, does the same work 30 calls deep, and prints the nanoseconds that it took.
function work() {
    let total = 1;
    for (let i = 0; i < 150000; i++)
        total = (Math.imul(total, 31) + (total >> 7)) | 0;
    return total;
}

function descend(depth) {
    return depth > 1 ? descend(depth - 1) + 1 : work();
}

console.log("held");
process.stdin.on("data", () => {
    const start = process.hrtime.bigint();
    for (let i = 0; i < 1000; i++)
        globalThis.sink = descend(30);
    console.log(`took ${process.hrtime.bigint() - start}\nheld`);
});
