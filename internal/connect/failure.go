package connect

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"

	"github.com/go-sql-driver/mysql"
)

// Failure is a connection that could not be made. It does not wrap its cause:
// database/sql would retry a driver.ErrBadConn in silence.
type Failure struct {
	Address string
	// Reason says why, and what to do next.
	Reason string
}

func (f *Failure) Error() string { return "cannot connect to " + f.Address + ": " + f.Reason }

// advice is an error that already says what to do.
type advice string

func (a advice) Error() string { return string(a) }

func (c *Connector) explain(err error) string {
	var (
		refusal     *mysql.MySQLError
		certificate *tls.CertificateVerificationError
		name        *net.DNSError
		told        advice
	)
	switch {
	case errors.As(err, &told):
		return string(told)
	case errors.As(err, &refusal):
		return c.explainRefusal(refusal)
	case errors.As(err, &certificate):
		return fmt.Sprintf("the server's certificate is not trusted (%v); name its CA with --ssl-ca, and use a host name that it lists", certificate.Err)
	case errors.Is(err, mysql.ErrNoTLS):
		return "the server offers no TLS; turn it on there, or use --ssl-mode=PREFERRED"
	case errors.Is(err, mysql.ErrCleartextPassword):
		return "the account needs its password in clear text; use --enable-cleartext-plugin, over TLS or a socket"
	case errors.Is(err, mysql.ErrUnknownPlugin):
		return "the account uses a login plugin that locktop lacks, such as PAM's dialog, Kerberos or SASL; use an account with a password," +
			" or for MariaDB's PAM set pam_use_cleartext_plugin on the server and use --enable-cleartext-plugin"
	case errors.As(err, &name):
		return "the host name does not resolve; check -h, and give the port with -P"
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Sprintf("timed out after %s; check the firewall or tunnel, or raise --connect-timeout", c.settings.Timeout)
	case errors.Is(err, syscall.ECONNREFUSED):
		return "connection refused; check that the server is running, and -h, -P or -S"
	case errors.Is(err, syscall.ENOENT):
		return "there is no such socket; check that the server is running, or use -S or -h"
	case errors.Is(err, syscall.EADDRNOTAVAIL):
		return "--bind-address is not an address of this machine"
	case strings.Contains(err.Error(), "tls:"): // the package exports no type for these
		return fmt.Sprintf("the TLS handshake failed (%v); the server may allow only DHE ciphers, which locktop lacks: add an ECDHE one to its ssl_cipher,"+
			" or check --tls-version, --ssl-cert and --ssl-key", err)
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
	case 1040, 1203, 1226:
		return "too many connections; use an account with CONNECTION_ADMIN or SUPER, which has a reserved one, or the admin port"
	case 1130:
		return "the server has no account for this host; connect from a host that it allows"
	case 3159:
		return "the server accepts only secure connections; use --ssl-mode=REQUIRED or its socket"
	}
	return fmt.Sprintf("the server refused: %v; check that mysql connects with the same options", err)
}
