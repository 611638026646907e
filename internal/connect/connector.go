package connect

import (
	"cmp"
	"context"
	"crypto/tls"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"
	"time"

	"github.com/go-sql-driver/mysql"
)

// Connector opens connections to one server. Its errors are ready to show.
type Connector struct {
	driver.Connector
	// Address is host:port, or the socket's path.
	Address  string
	settings Settings
	// plain is tried when the server has no TLS and the mode allows that.
	plain driver.Connector
}

// New checks the settings and reads the files that they name.
func New(s Settings) (*Connector, error) {
	s.Timeout = cmp.Or(s.Timeout, 5*time.Second)
	config := mysql.NewConfig()
	config.User, config.Passwd, config.DBName = s.User, s.Password, s.Database
	config.Logger = &mysql.NopLogger{}
	config.InterpolateParams = true
	config.ConnectionAttributes = "program_name:locktop"
	var err error
	if config.Net, config.Addr, err = s.endpoint(); err != nil {
		return nil, err
	}
	if s.ServerPublicKey != "" {
		key, err := readPublicKey(s.ServerPublicKey)
		if err != nil {
			return nil, err
		}
		config.ServerPubKey = s.ServerPublicKey
		mysql.RegisterServerPubKey(config.ServerPubKey, key)
	}
	mode, err := s.sslMode()
	if err != nil {
		return nil, err
	}
	c := &Connector{Address: config.Addr, settings: s}
	socket := config.Net == "unix"
	if mode == sslPreferred && !socket {
		if c.plain, err = mysql.NewConnector(config); err != nil {
			return nil, err
		}
	}
	if mode != sslDisabled && (!socket || mode != sslPreferred) {
		host, _, _ := net.SplitHostPort(config.Addr)
		if config.TLS, err = s.tlsConfig(mode, cmp.Or(host, "localhost")); err != nil {
			return nil, err
		}
	}
	// The driver would send a cleartext password over any link, so only a
	// connector that cannot fall back may have it.
	config.AllowCleartextPasswords = s.Cleartext && (socket || config.TLS != nil)
	if !config.AllowCleartextPasswords && c.plain != nil {
		// Falling back within one handshake spares the server an aborted connect.
		config.AllowFallbackToPlaintext, c.plain = true, nil
	}
	c.Connector, err = mysql.NewConnector(config)
	return c, err
}

// Connect opens one connection within the connect timeout.
func (c *Connector) Connect(ctx context.Context) (driver.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, c.settings.Timeout)
	defer cancel()
	conn, err := c.Connector.Connect(ctx)
	if errors.Is(err, mysql.ErrNoTLS) && c.plain != nil {
		conn, err = c.plain.Connect(ctx)
	}
	if err != nil {
		// Not wrapped: database/sql would retry a driver.ErrBadConn in silence.
		return nil, fmt.Errorf("cannot connect to %s: %s", c.Address, c.explain(cmp.Or(ctx.Err(), err)))
	}
	return conn, nil
}

func (c *Connector) explain(err error) string {
	var (
		refusal     *mysql.MySQLError
		certificate *tls.CertificateVerificationError
		name        *net.DNSError
	)
	switch {
	case errors.As(err, &refusal):
		return c.explainRefusal(refusal)
	case errors.As(err, &certificate):
		return fmt.Sprintf("the server's certificate is not trusted (%v); name its CA with --ssl-ca, and use a host name that it lists", certificate.Err)
	case errors.Is(err, mysql.ErrNoTLS):
		return "the server offers no TLS; turn it on there, or use --ssl-mode=PREFERRED"
	case errors.Is(err, mysql.ErrCleartextPassword):
		return "the account needs its password in clear text; use --enable-cleartext-plugin, over TLS or a socket"
	case errors.As(err, &name):
		return "the host name does not resolve; check -h, and give the port with -P"
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Sprintf("timed out after %s; check the firewall or tunnel, or raise --connect-timeout", c.settings.Timeout)
	case errors.Is(err, syscall.ECONNREFUSED):
		return "connection refused; check that the server is running, and -h, -P or -S"
	case errors.Is(err, syscall.ENOENT):
		return "there is no such socket; check that the server is running, or use -S or -h"
	case strings.Contains(err.Error(), "tls:"):
		return fmt.Sprintf("the TLS handshake failed (%v); check --ssl-cert and --ssl-key, or try another --ssl-mode", err)
	}
	return fmt.Sprintf("%v; check that a MySQL, MariaDB or TiDB server listens there", err)
}

// explainRefusal goes by number: some builds send no text, and the text can
// repeat a password that was typed where the database belongs.
func (c *Connector) explainRefusal(err *mysql.MySQLError) string {
	s := c.settings
	switch err.Number {
	case 1045, 1698:
		password := "no password"
		if s.Password != "" {
			password = "the password from " + s.PasswordFrom
		}
		return fmt.Sprintf("access denied for user %q (from %s) with %s; check them, or use -u and -p", s.User, s.UserFrom, password)
	case 1044, 1049:
		return "the database that was named does not exist or is not allowed; leave it out, for locktop needs none (--help lists the commands)"
	case 1040, 1203, 1226:
		return "too many connections; use an account with CONNECTION_ADMIN or SUPER, which has a reserved one, or the admin port"
	case 1130:
		return "the server has no account for this host; connect from a host that it allows"
	case 3159:
		return "the server accepts only secure connections; use --ssl-mode=REQUIRED or its socket"
	}
	return fmt.Sprintf("the server refused: %v; check that mysql connects with the same options", err)
}
