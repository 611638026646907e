package lab

import "net"

// FreePort finds a loopback port on which nothing listens, and keeps it for the caller.
// A server takes seconds to bind its port, so the port is left in TIME_WAIT: for a minute
// Linux gives it to nobody who asks for any port, yet a server that names it can have it.
func FreePort() (int, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		return 0, err
	}
	defer client.Close()
	accepted, err := listener.Accept()
	if err != nil {
		return 0, err
	}
	// The side that hangs up first is the one that waits.
	return listener.Addr().(*net.TCPAddr).Port, accepted.Close()
}
