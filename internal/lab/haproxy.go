package lab

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
)

// HAProxy is Debian's, in front of a server and its standby.
type HAProxy struct {
	Port   int
	socket string
}

// HAProxy starts one, which ends with the stage.
func (st *Stage) HAProxy(standby *Server) *HAProxy {
	port, err := FreePort()
	h, config := &HAProxy{Port: port, socket: st.scratch()}, st.scratch()
	text := fmt.Sprintf(`global
  stats socket %s level admin
listen mysql
  mode tcp
  bind 127.0.0.1:%d
  timeout connect 30s
  timeout client 1h
  timeout server 1h
  server first 127.0.0.1:%d
  server standby 127.0.0.1:%d backup
`, h.socket, port, st.Port, standby.Port)
	st.Err = errors.Join(st.Err, err, os.WriteFile(config, []byte(text), 0o600))
	st.Launch(haproxy, "-db", "-f", config)
	st.Until("HAProxy to listen", func() bool { return h.Send("show info") == nil })
	return h
}

var haproxy = &Tool{"/usr/sbin/haproxy", []string{"haproxy"}, func(*Server) []string { return nil }}

// Send runs commands of its runtime API, such as "disable server mysql/first".
func (h *HAProxy) Send(commands string) error {
	conn, err := net.Dial("unix", h.socket)
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err = io.WriteString(conn, commands+"\n"); err == nil {
		_, err = io.Copy(io.Discard, conn) // it hangs up once it has answered
	}
	return err
}
