// long_poll MILLISECONDS: a goroutine keeps asking a server that takes so long to answer. Each line
// of input is a new delay.
package main

import (
	"fmt"
	"net"
	"os"
	"strconv"
	"sync/atomic"
	"time"
)

var delay int64

func serve(listener net.Listener) {
	client, _ := listener.Accept()
	for one := []byte{0}; ; client.Write(one) {
		client.Read(one)
		time.Sleep(time.Duration(atomic.LoadInt64(&delay)) * time.Millisecond)
	}
}

//go:noinline
func poll(server net.Conn) {
	one := []byte{0}
	server.Write(one)
	server.Read(one)
}

func main() {
	delay, _ = strconv.ParseInt(os.Args[1], 10, 64)
	listener, _ := net.Listen("tcp", "127.0.0.1:0")
	go serve(listener)
	server, _ := net.Dial("tcp", listener.Addr().String())
	go func() {
		for {
			poll(server)
		}
	}()
	fmt.Println("ready")
	for {
		var next int64
		if _, err := fmt.Scan(&next); err != nil {
			return
		}
		atomic.StoreInt64(&delay, next)
	}
}
