package connect

import (
	"bytes"
	"context"
	"encoding/binary"
	"net"
)

// Greeting is what the other end said first, which the driver keeps to itself. Its Version is "" if that was not understood.
type Greeting struct {
	Version      string
	ConnectionID uint32
}

type greetingKey struct{}

// WithGreeting returns a context whose connection, once it is open, will have filled in the greeting.
func WithGreeting(ctx context.Context) (context.Context, *Greeting) {
	if greeting, has := ctx.Value(greetingKey{}).(*Greeting); has {
		return ctx, greeting
	}
	greeting := &Greeting{}
	return context.WithValue(ctx, greetingKey{}, greeting), greeting
}

type greeted struct {
	net.Conn
	greeting *Greeting
}

func (g *greeted) Read(buffer []byte) (int, error) {
	const header, protocol = 4, 10
	n, err := g.Conn.Read(buffer)
	if g.greeting != nil && n > header && buffer[header] == protocol {
		if version, rest, _ := bytes.Cut(buffer[header+1:n], []byte{0}); len(rest) >= 4 {
			*g.greeting = Greeting{string(version), binary.LittleEndian.Uint32(rest)}
		}
	}
	g.greeting = nil
	return n, err
}
