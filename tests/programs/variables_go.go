// variables.c, in Go.
package main

import (
	"fmt"
	"os"
	"syscall"
	"time"
)

type point struct{ x, y int }

var kept *int

//go:noinline
func hold(text string, count int, pause func()) {
	at := point{count, -4}
	ratio := float64(count) / 8
	escaped := count + 40
	sizes := append(make([]int, 0, count), 4, 5)
	kept = &escaped
	fmt.Println("ready")
	pause()
	fmt.Println(text, at.x, at.y, ratio, escaped, count, sizes)
}

//go:noinline
func forget(items []int, limit int) int {
	i, j := 0, 0
	for j < limit {
		if items[j] == 7 {
			j++
		}
		i++
	}
	return i
}

func main() {
	switch os.Args[1] {
	case "sleep":
		hold("größe", len(os.Args), func() { syscall.Pause() })
	case "park":
		hold("größe", len(os.Args), func() { time.Sleep(time.Hour) })
	}
	fmt.Println("ready")
	fmt.Println(forget([]int{7, 7, len(os.Args), 7}, len(os.Args)+2))
}
