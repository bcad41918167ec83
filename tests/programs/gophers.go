// Go threads with known stacks. One goroutine does what the argument says, and one is in a system
// call.
package main

import (
	"fmt"
	"os"
	"runtime"
	"syscall"
	"time"
)

var sink int

//go:noinline
func leaf(n int) int {
	for i := 0; i < 20; i++ {
		n = n*31 + 7
	}
	return n
}

//go:noinline
func crunch(depth int) int {
	if depth > 0 {
		return crunch(depth-1) + 1
	}
	for i := 0; i < 100000; i++ {
		sink = leaf(sink)
	}
	return 0
}

func compute() {
	for {
		crunch(2)
	}
}

func tell() {
	for {
		sink = time.Now().Nanosecond()
	}
}

type link struct{ next *link }

func collect() {
	var chain *link
	for i := 0; i < 200000; i++ {
		chain = &link{chain}
	}
	for chain != nil {
		runtime.GC()
	}
}

//go:noinline
func follow(it *link) *link { return it.next }

//go:noinline
func linger() { time.Sleep(time.Hour) }

func fault() {
	defer linger()
	follow(nil)
}

// It has no frame and makes no call, so only a signal can preempt it.
//
//go:noinline
func whirl() {
	for {
		sink++
	}
}

func rival() {
	whirl()
}

func rivals() {
	runtime.GOMAXPROCS(1)
	go rival()
	rival()
}

var scenarios = map[string]func(){
	"compute": compute, "tell": tell, "collect": collect, "fault": fault, "rivals": rivals}

//go:noinline
func awaitByte(fd int) { syscall.Read(fd, make([]byte, 1)) }

func main() {
	var ends [2]int
	syscall.Pipe(ends[:])
	go scenarios[os.Args[1]]()
	fmt.Println("ready")
	awaitByte(ends[0])
}
