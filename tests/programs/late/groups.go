// A WaitGroup whose workers range over a channel that nobody closes, or over a ticker's.
package main

import (
	"fmt"
	"os"
	"sync"
	"time"
)

func work[T any](jobs <-chan T, group *sync.WaitGroup) {
	defer group.Done()
	for range jobs {
	}
}

func main() {
	// Without a timer the runtime would notice by itself.
	time.AfterFunc(time.Hour, func() { os.Exit(0) })
	var group sync.WaitGroup
	group.Add(1)
	if os.Args[1] == "ticker" {
		go work(time.Tick(time.Hour), &group)
	} else {
		go work(make(chan int), &group)
	}
	fmt.Println("ready")
	group.Wait()
}
