// Goroutines that wait for a lock that is never released, among others that are well. SIGUSR1
// prints what /debug/pprof/goroutine?debug=2 serves.
package main

import (
	"fmt"
	"net"
	"os"
	"os/signal"
	"runtime"
	"runtime/pprof"
	"sync"
	"syscall"
	"time"
)

type Bank struct{ books sync.Mutex }

func (bank *Bank) Deposit() {
	bank.books.Lock()
}

func clerk(orders chan int) {
	<-orders
}

func main() {
	var bank Bank
	bank.Deposit()
	for i := 0; i < 3; i++ {
		go func() { bank.Deposit() }()
	}
	go clerk(make(chan int))
	door, _ := net.Listen("tcp", "127.0.0.1:0")
	go door.Accept()
	// Only a collection dates the waits.
	time.Sleep(time.Second)
	runtime.GC()
	requests := make(chan os.Signal, 1)
	signal.Notify(requests, syscall.SIGUSR1)
	fmt.Println("ready")
	for range requests {
		pprof.Lookup("goroutine").WriteTo(os.Stderr, 2)
	}
}
