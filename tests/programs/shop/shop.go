// The handlers of shop.py as a Go service, with just enough of each protocol to need no module.
package main

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path"
	"strconv"
	"time"
)

func item(string) {
	query("SELECT count FROM stock WHERE id = 2")
}

func report(seconds string) {
	query("SELECT pg_sleep(" + seconds + ")") // the slow query
}

func buy(string) {
	query("UPDATE stock SET count = count - 1 WHERE id = 1") // the locked row
}

func cart(string) {
	c := dial("REDIS_PORT")
	defer c.Close()
	fmt.Fprint(c, "GET cart\r\n")
	c.in.ReadString('\n') // the cache
}

var total int

func render(count string) {
	limit, _ := strconv.Atoi(count)
	for number := 0; number < 50*limit; number++ {
		total += number * number
	}
}

func orders(string) {
	query("SELECT id, count FROM stock")
	if _, err := os.Stat("release-2"); err == nil {
		for id := 1; id <= 200; id++ {
			query(fmt.Sprint("SELECT count FROM stock WHERE id = ", id)) // a query for each row
		}
	}
}

func main() {
	for len(pool) < cap(pool) {
		c := dial("PGPORT")
		c.exchange("", "\x00\x03\x00\x00user\x00pmp\x00database\x00postgres\x00\x00")
		pool <- c
	}
	log, _ := os.OpenFile("access.log", os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	handlers := map[string]func(string){
		"/item": item, "/report/": report, "/buy": buy, "/cart": cart, "/render/": render, "/orders": orders,
	}
	for pattern, handler := range handlers {
		handler := handler
		http.HandleFunc(pattern, func(_ http.ResponseWriter, request *http.Request) {
			start := time.Now()
			handler(path.Base(request.URL.Path))
			fmt.Fprintln(log, time.Since(start).Microseconds())
		})
	}
	panic(http.ListenAndServe(os.Args[1], nil))
}

// The rest stands in for a driver, and is where one would be.
//
//line /usr/share/gocode/src/driver/driver.go:1
type connection struct {
	net.Conn
	in *bufio.Reader
}

func dial(port string) connection {
	socket, err := net.Dial("tcp", "127.0.0.1:"+os.Getenv(port))
	if err != nil {
		panic(err)
	}
	return connection{socket, bufio.NewReader(socket)}
}

// Sends one message to PostgreSQL, and reads until it is ready for the next.
func (c connection) exchange(kind, body string) {
	message := binary.BigEndian.AppendUint32([]byte(kind), uint32(4+len(body)))
	c.Write(append(message, body...))
	for header := make([]byte, 5); header[0] != 'Z'; {
		if _, err := io.ReadFull(c.in, header); err != nil {
			panic(err)
		}
		c.in.Discard(int(binary.BigEndian.Uint32(header[1:])) - 4)
	}
}

var pool = make(chan connection, 2)

func query(text string) {
	c := <-pool
	c.exchange("Q", text+"\x00")
	pool <- c
}
