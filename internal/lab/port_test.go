package lab

import (
	"net"
	"runtime"
	"strconv"
	"testing"
)

func TestAFreePortGoesToOneServer(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it rests on how Linux picks ports")
	}
	given := map[int]bool{}
	for range 500 {
		port, err := FreePort()
		if err != nil || given[port] {
			t.Fatalf("after %d ports, got %d, given before: %t, error: %v", len(given), port, given[port], err)
		}
		given[port] = true
	}
	for port := range given {
		server, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port))
		if err != nil {
			t.Fatal(err)
		}
		_ = server.Close()
	}
}
