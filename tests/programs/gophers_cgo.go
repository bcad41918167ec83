// A scenario of gophers.go that sleeps in C.
package main

// #include <unistd.h>
// __attribute__((noinline)) static int doze(void) { for (;;) sleep(3600); }
import "C"

//go:noinline
func visit() { C.doze() }

func init() { scenarios["visit"] = visit }
