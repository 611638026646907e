package lab

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"strconv"
	"sync"
)

// Proxy stands between locktop and a server on loopback. It logs statements,
// can rewrite them, and can break the link.
type Proxy struct {
	Port int

	listener net.Listener
	mu       sync.Mutex
	thawed   *sync.Cond
	target   int
	renumber bool
	version  string
	rewrite  func(statement string) string
	log      []string
	open     []net.Conn
	clients  int
	most     int
	frozen   bool
}

// NewProxy listens on a free loopback port, for the server on the given one.
func NewProxy(port int) (*Proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &Proxy{Port: listener.Addr().(*net.TCPAddr).Port, listener: listener, target: port}
	p.thawed = sync.NewCond(&p.mu)
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(client)
		}
	}()
	return p, nil
}

func (p *Proxy) locked(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
}

// Rewrite replaces each statement with what the function returns.
func (p *Proxy) Rewrite(rewrite func(statement string) string) {
	p.locked(func() { p.rewrite = rewrite })
}

// Retarget sends new connections to another port.
func (p *Proxy) Retarget(port int) { p.locked(func() { p.target = port }) }

// Freeze holds all traffic in silence, or lets it go again.
func (p *Proxy) Freeze(frozen bool) {
	p.locked(func() { p.frozen = frozen })
	p.thawed.Broadcast()
}

// Drop closes every connection.
func (p *Proxy) Drop() {
	p.locked(func() {
		for _, c := range p.open {
			_ = c.Close()
		}
		p.open = nil
	})
}

// Statements returns the statements seen since the last call.
func (p *Proxy) Statements() (log []string) {
	p.locked(func() { log, p.log = p.log, nil })
	return log
}

// MostConnections is the most that were ever open at once.
func (p *Proxy) MostConnections() (most int) {
	p.locked(func() { most = p.most })
	return most
}

// Close stops the proxy.
func (p *Proxy) Close() {
	_ = p.listener.Close()
	p.Drop()
	p.Freeze(false)
}

func (p *Proxy) serve(client net.Conn) {
	defer client.Close()
	var target int
	p.locked(func() { target = p.target })
	server, err := net.Dial("tcp", "127.0.0.1:"+strconv.Itoa(target))
	if err != nil {
		return
	}
	defer server.Close()
	p.locked(func() {
		p.open, p.clients, p.most = append(p.open, client, server), p.clients+1, max(p.most, p.clients+1)
	})
	defer p.locked(func() { p.clients-- })
	go func() {
		defer client.Close()
		if header, greeting, err := readPacket(server); err == nil {
			p.locked(func() {
				if end := bytes.IndexByte(greeting, 0); p.renumber && end > 0 {
					greeting[end+2]++
				}
				if end := bytes.IndexByte(greeting, 0); p.version != "" && end > 0 {
					greeting = slices.Replace(greeting, 1, end, []byte(p.version)...)
				}
			})
			_, _ = io.Copy(gate{p, client}, io.MultiReader(packetReader(header, withoutTLS(greeting)), server))
		}
	}()
	for {
		header, payload, err := readPacket(client)
		if err != nil {
			return
		}
		const comQuery = 3
		if header[3] == 0 && len(payload) > 0 && payload[0] == comQuery {
			statement := string(payload[1:])
			var rewrite func(string) string
			if p.locked(func() { p.log, rewrite = append(p.log, statement), p.rewrite }); rewrite != nil {
				payload = append([]byte{comQuery}, rewrite(statement)...)
			}
		}
		if _, err := io.Copy(gate{p, server}, packetReader(header, payload)); err != nil {
			return
		}
	}
}

// gate is a writer that waits while the proxy is frozen.
type gate struct {
	proxy *Proxy
	to    io.Writer
}

func (g gate) Write(data []byte) (int, error) {
	g.proxy.locked(func() {
		for g.proxy.frozen {
			g.proxy.thawed.Wait()
		}
	})
	return g.to.Write(data)
}

func readPacket(r io.Reader) (header [4]byte, payload []byte, err error) {
	if _, err = io.ReadFull(r, header[:]); err == nil {
		payload = make([]byte, binary.LittleEndian.Uint32(header[:])&0xffffff)
		_, err = io.ReadFull(r, payload)
	}
	return header, payload, err
}

func packetReader(header [4]byte, payload []byte) io.Reader {
	packet := binary.LittleEndian.AppendUint32(nil, uint32(header[3])<<24|uint32(len(payload)))
	return &net.Buffers{append(packet, payload...)}
}

// withoutTLS clears the greeting's offer of TLS, so that statements can be read.
func withoutTLS(greeting []byte) []byte {
	const afterVersion, tlsFlag = 1 + 4 + 8 + 1 + 1, 0x08
	if at := slices.Index(greeting, 0) + afterVersion; greeting[0] == 10 && at < len(greeting) {
		greeting[at] &^= tlsFlag
	}
	return greeting
}

// Renumber makes each greeting give another connection id than the server's, as MaxScale's and MySQL Router's do.
func (p *Proxy) Renumber() { p.locked(func() { p.renumber = true }) }

// Greet puts a version of its own in each greeting, or with "" leaves the server's.
func (p *Proxy) Greet(version string) { p.locked(func() { p.version = version }) }
