// Package connect turns the mysql client's connection settings into
// connections, and a failure to connect into one line that says what to do.
package connect

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"
)

// Settings are the mysql client's options of the same names. There is no
// default schema: logging in to one waits while it is being dropped.
type Settings struct {
	Host, Socket, Protocol string
	Port                   int
	// PortTyped is set when the port is on the command line.
	PortTyped      bool
	BindAddress    string
	User, Password string
	// UserFrom and PasswordFrom say where each came from, for error messages.
	UserFrom, PasswordFrom string
	Timeout                time.Duration
	TLS                    TLS
	ServerPublicKey        string
	Cleartext              bool
	// InitCommand runs on each new connection. Only SET ROLE is accepted.
	InitCommand string
}

// usualSockets are where the common packages put the server's socket.
var usualSockets = []string{
	"/run/mysqld/mysqld.sock", "/var/run/mysqld/mysqld.sock", "/var/lib/mysql/mysql.sock",
	"/tmp/mysql.sock", "/run/mysql/mysql.sock", "/opt/local/var/run/mysql/mysqld.sock",
}

// endpoint chooses between socket and TCP. As with mysql, localhost means the socket.
func (s *Settings) endpoint() (network, address string, err error) {
	if s.Port < 0 || s.Port > 65535 {
		return "", "", errors.New("the port must be between 1 and 65535")
	}
	host := strings.Trim(cmp.Or(s.Host, "localhost"), "[]")
	tcp := net.JoinHostPort(host, strconv.Itoa(cmp.Or(s.Port, 3306)))
	protocol := strings.ToLower(s.Protocol)
	switch {
	case protocol != "" && protocol != "tcp" && protocol != "socket":
		return "", "", fmt.Errorf("--protocol is TCP or SOCKET, not %q", s.Protocol)
	case protocol == "tcp", protocol == "" && (host != "localhost" || runtime.GOOS == "windows"):
		return "tcp", tcp, nil
	case s.Socket != "":
		return "unix", s.Socket, nil
	case protocol == "" && s.PortTyped:
		// mysql would drop the port, and a kill could land on another server.
		return "tcp", tcp, nil
	}
	for _, path := range usualSockets {
		if info, err := os.Stat(path); err == nil && info.Mode()&os.ModeSocket != 0 {
			return "unix", path, nil
		}
	}
	if protocol == "socket" {
		return "", "", errors.New("no server socket is in the usual places; name it with -S")
	}
	return "tcp", tcp, nil
}
