// The part of goroutines.go that needs net/http, which is slow to compile.
package main

import "net/http"

func init() {
	fetch = func(handler func()) {
		listener := listen()
		go http.Serve(listener, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { handler() }))
		client := http.Client{Transport: &http.Transport{}}
		client.Get("http://" + listener.Addr().String())
	}
}

func init() {
	serve = func(work func()) {
		listener := listen()
		go http.Serve(listener, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { work() }))
		client := http.Client{Transport: &http.Transport{}}
		for {
			if reply, err := client.Get("http://" + listener.Addr().String()); err == nil {
				reply.Body.Close()
			}
		}
	}
}
