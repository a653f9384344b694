// Spends its time in inlined functions, in C, and on the system stack.
package main

/*
static volatile unsigned long sink;
__attribute__((noinline)) static long in_c(long rounds) { while (rounds-- > 0) sink = sink * 31 + 7; return sink; }
*/
import "C"

import (
	"runtime"
	"time"
)

var sink uint64

func inner(x uint64) uint64 { return x*x%1000003 + x/7919%8191 } // inner

func middle(x uint64) uint64 { return inner(x) + 1 } // middle

//go:noinline
func outer() {
	for i := 0; i < 100000; i++ {
		sink = middle(sink) // outer
	}
}

//go:noinline
func callC() { C.in_c(300000) }

var trace = make([]byte, 4096)

//go:noinline
func onSystemStack() {
	for i := 0; i < 100; i++ {
		runtime.Stack(trace, false)
	}
}

func main() {
	for _, work := range []func(){outer, callC, onSystemStack} {
		for start := time.Now(); time.Since(start) < 300*time.Millisecond; {
			work()
		}
	}
}
