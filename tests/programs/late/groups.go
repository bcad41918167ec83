// Waits that nobody will end, and others that a ticker, a sleeper or a signal will.
package main

import (
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"
)

func work[T any](jobs <-chan T, group *sync.WaitGroup) {
	defer group.Done()
	for range jobs {
	}
}

func flush(group *sync.WaitGroup) {
	fmt.Println("ready")
	group.Wait()
}

func main() {
	// Without a timer the runtime would notice by itself.
	time.AfterFunc(time.Hour, func() { os.Exit(0) })
	var group sync.WaitGroup
	group.Add(1)
	switch os.Args[1] {
	case "ticker":
		go work(time.Tick(time.Hour), &group)
	case "sleeper":
		go func() { time.Sleep(time.Hour) }()
	case "beside_sleeper":
		go func() { time.Sleep(time.Hour) }()
		flush(&group)
	case "signal":
		signals := make(chan os.Signal, 1)
		signal.Notify(signals, syscall.SIGHUP)
		fmt.Println("ready")
		<-signals
	default:
		go work(make(chan int), &group)
	}
	fmt.Println("ready")
	group.Wait()
}
