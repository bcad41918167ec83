// Goroutines that wait or hang in known ways. The argument chooses which.
package main

import (
	"fmt"
	"net"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

var (
	mutex  sync.Mutex
	shared sync.RWMutex
	never  = make(chan int)
	sink   uint64
)

func lock() {
	mutex.Lock() // lock
}

func readLock() {
	shared.RLock() // readLock
}

func send() {
	make(chan int) <- 1 // send
}

func receive() {
	<-never // receive
}

func choose() {
	select { // choose
	case <-never:
	case <-time.After(time.Hour):
	}
}

func join() {
	var group sync.WaitGroup
	group.Add(1)
	group.Wait() // join
}

func await() {
	condition := sync.NewCond(&sync.Mutex{})
	condition.L.Lock()
	condition.Wait()
}

func descend(depth int) {
	if depth > 0 {
		descend(depth - 1)
	}
	time.Sleep(time.Hour)
}

func readPipe() {
	var ends [2]int
	syscall.Pipe(ends[:])
	syscall.Read(ends[0], make([]byte, 1))
}

func listen() net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	return listener
}

// The server reads the request, and waits for another.
func ask() {
	listener := listen()
	go func() {
		client, _ := listener.Accept()
		for buffer := make([]byte, 64); ; {
			client.Read(buffer)
		}
	}()
	server, _ := net.Dial("tcp", listener.Addr().String())
	server.Write([]byte("ping\n"))
	server.Read(make([]byte, 64)) // ask
}

var fetch = func(handler func()) {}
var serve = func(work func()) {}

//go:noinline
func count(limit uint64) {
	for i := uint64(1); i < limit; i++ {
		sink += i
	}
}

// Other goroutines stop it, and move data on its threads.
func disturb() {
	runtime.GOMAXPROCS(2)
	for range time.Tick(20 * time.Millisecond) {
		os.ReadFile("/proc/self/stat")
		runtime.GC()
	}
}

// Nearly always found waiting for the lock, and never for long.
func contend() {
	for {
		mutex.Lock()
		time.Sleep(time.Millisecond)
		mutex.Unlock()
	}
}

// Each collection stops it, and whichever thread is free then takes it.
func spin() {
	for atomic.LoadUint64(&sink) == 0 {
	}
}

func start(count int, work func()) {
	for i := 0; i < count; i++ {
		go work() // start
	}
}

func main() {
	requests := make(chan os.Signal, 1)
	signal.Notify(requests, syscall.SIGUSR1, syscall.SIGUSR2)
	switch os.Args[1] {
	case "hung":
		mutex.Lock()
		shared.Lock()
		start(7, lock)
		start(3, readLock)
		start(1, send)
		start(1, ask)
		go fetch(join)
		fallthrough
	case "idle":
		start(40, receive)
		start(5, choose)
		start(1, join)
		start(2, await)
		start(1, readPipe)
		go descend(30)
	case "contended":
		start(50, contend)
	case "pile":
		go func() {
			for range time.Tick(20 * time.Millisecond) {
				start(1, choose)
			}
		}()
	case "spin":
		start(1, spin)
		go disturb()
	case "endless-request":
		go serve(func() { count(1 << 63) })
		go disturb()
	case "slow-requests":
		go serve(func() { count(100000000) })
		go disturb()
	case "many":
		count, _ := strconv.Atoi(os.Args[2])
		start(count, receive)
		go func() {
			for range time.Tick(100 * time.Millisecond) {
			}
		}()
	}
	fmt.Println("ready")
	for request := range requests {
		if request == syscall.SIGUSR2 {
			shared.Unlock()
			continue
		}
		text := make([]byte, 1<<20)
		fmt.Printf("%s\nend\n", text[:runtime.Stack(text, true)])
	}
}
