// Between two holds, works on a goroutine's stack.
package main

import (
	"fmt"
	"os"
	"time"
)

var sink int

func hold() {
	fmt.Println("held")
	os.Stdin.Read(make([]byte, 1))
}

//go:noinline
func work() {
	for start := time.Now(); time.Since(start) < 100*time.Millisecond; {
		for i := 0; i < 100000; i++ {
			sink += i
		}
	}
}

func main() {
	hold()
	work()
	hold()
}
