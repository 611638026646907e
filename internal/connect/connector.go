package connect

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"locktop/internal/sqltext"
)

// Connector opens connections to one server. Its errors are ready to show.
type Connector struct {
	driver.Connector
	// Address is host:port, or the socket's path.
	Address  string
	settings Settings
	dialer   net.Dialer
	// plain is tried when the server has no TLS and the settings allow that.
	plain driver.Connector
}

// New checks the settings and reads the files that they name.
func New(s Settings) (*Connector, error) {
	s.Timeout = cmp.Or(s.Timeout, 5*time.Second)
	if s.InitCommand != "" && !AllowedAtLogin(s.InitCommand) {
		return nil, errors.New("--init-command may only be SET ROLE, because locktop must know its connection's settings and change nothing; leave it out")
	}
	c := &Connector{settings: s}
	config, err := c.driverConfig()
	if err != nil {
		return nil, err
	}
	mode, err := s.TLS.mode()
	if err != nil {
		return nil, err
	}
	socket := config.Net == "unix"
	if mode == sslPreferred && socket {
		mode = sslDisabled
	}
	if mode == sslPreferred && s.Cleartext || s.TLS.optionalOnMariaDB() {
		if c.plain, err = mysql.NewConnector(config); err != nil {
			return nil, err
		}
	}
	if mode != sslDisabled {
		host, _, _ := net.SplitHostPort(config.Addr)
		if config.TLS, err = s.TLS.config(mode, cmp.Or(host, "localhost")); err != nil {
			return nil, err
		}
	}
	// The driver would send a cleartext password over any link, so only a
	// connector that cannot fall back may have it.
	config.AllowCleartextPasswords = s.Cleartext && (socket || config.TLS != nil)
	// Falling back within one handshake spares the server an aborted connect.
	config.AllowFallbackToPlaintext = mode == sslPreferred && !s.Cleartext
	c.Connector, err = mysql.NewConnector(config)
	return c, err
}

// AllowedAtLogin reports whether an --init-command only chooses the account's roles.
func AllowedAtLogin(statement string) bool {
	return strings.HasPrefix(strings.ToUpper(sqltext.Shape(statement)), "SET ROLE ")
}

// InitCommand is the statement to run first on a new connection, or "".
func (c *Connector) InitCommand() string { return c.settings.InitCommand }

func (c *Connector) driverConfig() (config *mysql.Config, err error) {
	s := c.settings
	config = mysql.NewConfig()
	config.User, config.Passwd = s.User, s.Password
	config.Logger = &mysql.NopLogger{}
	config.InterpolateParams = true
	config.ConnectionAttributes = "program_name:locktop"
	config.DialFunc = c.dial
	if config.Net, config.Addr, err = s.endpoint(); err != nil {
		return nil, err
	}
	c.Address = config.Addr
	if s.BindAddress != "" && config.Net == "tcp" {
		if c.dialer.LocalAddr, err = net.ResolveTCPAddr("tcp", net.JoinHostPort(s.BindAddress, "0")); err != nil {
			return nil, fmt.Errorf("--bind-address must be an address of this machine: %w", err)
		}
	}
	if s.ServerPublicKey != "" {
		key, err := readPublicKey(s.ServerPublicKey)
		if err != nil {
			return nil, err
		}
		config.ServerPubKey = s.ServerPublicKey
		mysql.RegisterServerPubKey(config.ServerPubKey, key)
	}
	return config, nil
}

func (c *Connector) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := c.dialer.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return &greeted{Conn: conn, greeting: ctx.Value(greetingKey{}).(*Greeting)}, nil
}

// Connect opens one connection within the connect timeout.
func (c *Connector) Connect(ctx context.Context) (driver.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, c.settings.Timeout)
	defer cancel()
	ctx, greeting := WithGreeting(ctx)
	conn, err := c.Connector.Connect(ctx)
	mayFallBack := c.plain != nil && (!c.settings.TLS.optionalOnMariaDB() || strings.Contains(greeting.Version, "MariaDB"))
	if errors.Is(err, mysql.ErrNoTLS) && mayFallBack {
		conn, err = c.plain.Connect(ctx)
	}
	if err != nil {
		return nil, &Failure{Address: c.Address, Reason: c.explain(cmp.Or(ctx.Err(), err))}
	}
	return conn, nil
}
