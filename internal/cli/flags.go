package cli

import (
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"locktop/internal/connect"
	"locktop/internal/optfile"
	"locktop/internal/redact"
	"locktop/model"
)

// options are all the settings, wherever they came from.
type options struct {
	connection connect.Settings
	files      optfile.Choice
	// ssl and verifyServer are the older ways to say what --ssl-mode says.
	ssl, verifyServer bool
	// database is accepted and never selected.
	database string

	limits           model.Limits
	interval         time.Duration
	maxSize          size
	redact, readOnly bool
	prometheus       bool
	record           string
	// dir is a recorder's folder.
	dir string

	// mysqlFlags and ownFlags are what option files may set.
	mysqlFlags, ownFlags *pflag.FlagSet
}

func (o *options) level() redact.Level { return redact.Level(o.redact) }

// mask is the level, but with aliases for what is handed over as a whole.
func (o *options) mask() redact.Masker {
	if o.redact {
		return redact.Aliases{}
	}
	return redact.Passwords
}

func (o *options) define(root *cobra.Command) {
	o.mysqlFlags, o.ownFlags = o.connectionFlags(), o.settingFlags()
	flags := root.PersistentFlags()
	flags.AddFlagSet(o.mysqlFlags)
	flags.AddFlagSet(o.ownFlags)
	flags.BoolVar(&o.files.NoDefaults, "no-defaults", false, "read no option file but .mylogin.cnf")
	flags.StringVar(&o.files.File, "defaults-file", "", "read only this option `file`")
	flags.StringVar(&o.files.ExtraFile, "defaults-extra-file", "", "read this option `file` too")
	flags.StringVar(&o.files.GroupSuffix, "defaults-group-suffix", "", "read the groups with this `suffix` too")
	flags.StringVar(&o.files.LoginPath, "login-path", "", "read this `name` from .mylogin.cnf")
	flags.BoolVar(&o.files.NoLoginPaths, "no-login-paths", false, "do not read .mylogin.cnf")
	flags.BoolP("help", "?", false, "show help")
	root.Flags().BoolP("version", "V", false, "show the version")
	root.Flags().StringVar(&o.record, "record", "", "also record to this new `file`")
	root.SetGlobalNormalizationFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(strings.ReplaceAll(name, "_", "-"))
	})
}

func (o *options) connectionFlags() *pflag.FlagSet {
	f, c := pflag.NewFlagSet("mysql", pflag.ContinueOnError), &o.connection
	c.Timeout = 5 * time.Second
	f.StringVarP(&c.Host, "host", "h", "", "the server's `name` or address")
	f.IntVarP(&c.Port, "port", "P", 0, "its TCP `port` (default 3306)")
	f.StringVarP(&c.User, "user", "u", "", "the account's `name` (default: your login)")
	f.StringVarP(&c.Password, "password", "p", "", "ask for the password; -pSECRET gives the `secret` itself")
	f.StringVarP(&c.Socket, "socket", "S", "", "the server's socket `file`")
	f.StringVarP(&o.database, "database", "D", "", "a default database `name`, which locktop does not need and never selects")
	f.StringVar(&c.Protocol, "protocol", "", "the `kind` of connection: TCP or SOCKET")
	f.Var((*seconds)(&c.Timeout), "connect-timeout", "how long to wait for a connection")
	f.StringVar(&c.BindAddress, "bind-address", "", "the `address` of this machine to connect from")
	f.StringVar(&c.InitCommand, "init-command", "", "a SET ROLE `statement` to run on each connection")
	f.StringVar(&c.TLS.Mode, "ssl-mode", "", "the `mode`: DISABLED, PREFERRED (default), REQUIRED, VERIFY_CA or VERIFY_IDENTITY")
	f.StringVar(&c.TLS.CA, "ssl-ca", "", "the `file` of trusted certificates")
	f.StringVar(&c.TLS.CAPath, "ssl-capath", "", "a `folder` of trusted certificates")
	f.StringVar(&c.TLS.CRL, "ssl-crl", "", "the `file` of revoked certificates")
	f.StringVar(&c.TLS.CRLPath, "ssl-crlpath", "", "a `folder` of lists of revoked certificates")
	f.StringVar(&c.TLS.Cert, "ssl-cert", "", "the client's certificate `file`")
	f.StringVar(&c.TLS.Key, "ssl-key", "", "the client's key `file`")
	f.StringVar(&c.TLS.Ciphers, "ssl-cipher", "", "the `list` of allowed ciphers, up to TLS 1.2")
	f.StringVar(&c.TLS.Ciphersuites, "tls-ciphersuites", "", "the `list` of allowed ciphers in TLS 1.3")
	f.StringVar(&c.TLS.Versions, "tls-version", "", "the `list` of allowed protocols, such as TLSv1.2,TLSv1.3")
	f.StringVar(&c.ServerPublicKey, "server-public-key-path", "", "the server's RSA public key `file`")
	f.BoolVar(&c.Cleartext, "enable-cleartext-plugin", false, "allow IAM and LDAP tokens, over TLS or a socket only")

	// These are accepted so that a mysql command line works unchanged.
	known := pflag.NewFlagSet("", pflag.ContinueOnError)
	known.BoolVar(&o.ssl, "ssl", true, "")
	known.BoolVar(&o.verifyServer, "ssl-verify-server-cert", false, "")
	for name, short := range map[string]string{"no-auto-rehash": "A", "compress": "C", "comments": "c", "get-server-public-key": ""} {
		known.BoolP(name, short, false, "")
	}
	// The server names the login plugin, and locktop's are built in.
	for _, name := range []string{"default-character-set", "prompt", "default-auth", "plugin-dir", "ssl-session-data"} {
		known.String(name, "", "")
	}
	known.Bool("ssl-session-data-continue-on-failed-reuse", false, "")
	known.Bool("auto-rehash", false, "")
	known.VisitAll(func(flag *pflag.Flag) {
		flag.Hidden = true
		f.AddFlag(flag)
	})
	return f
}

func (o *options) settingFlags() *pflag.FlagSet {
	f := pflag.NewFlagSet("locktop", pflag.ContinueOnError)
	o.limits, o.interval, o.maxSize = model.DefaultLimits(), time.Second, size{bytes: 1 << 30}
	f.VarP((*seconds)(&o.interval), "interval", "i", "the time between readings")
	f.BoolVar(&o.readOnly, "read-only", false, "remove the kill key")
	f.BoolVar(&o.redact, "redact", false, "mask SQL literals, comments and key values everywhere")
	f.StringVar(&o.dir, "dir", "", "the recorder's `folder`, through which screens share kills and notes")
	f.Var(&o.maxSize, "max-size", "the cap on the size of a recording, or of a recorder's folder")
	f.Var((*seconds)(&o.limits.Transaction), "max-transaction", "threshold: a transaction's age")
	f.Var((*seconds)(&o.limits.Wait), "max-wait", "threshold: a lock wait")
	f.Var((*seconds)(&o.limits.MetadataWait), "max-metadata-wait", "threshold: a metadata lock wait")
	f.IntVar(&o.limits.Waiters, "max-waiters", o.limits.Waiters, "threshold: the `number` of waiters (default 10, or 5 on TiDB)")
	f.Lookup("max-waiters").DefValue = "0"
	f.Float64Var(&o.limits.WaitingWarning, "warn-waiting", o.limits.WaitingWarning, "threshold: the `seconds` of waiting a second that are a warning")
	f.Float64Var(&o.limits.WaitingCritical, "max-waiting", o.limits.WaitingCritical, "threshold: the `seconds` of waiting a second that are critical")
	f.IntVar(&o.limits.Connections, "max-connections-percent", o.limits.Connections, "threshold: the `percent` of the connection limit")
	return f
}

func (o *options) validate() error {
	switch {
	case o.interval < time.Second/4:
		return usage("--interval is at least 250ms, because the server's lock tables go stale when read more often")
	case o.limits.Connections < 1 || o.limits.Connections > 100:
		return usage("--max-connections-percent is from 1 to 100")
	case o.limits.Waiters < -1:
		return usage("--max-waiters is 0 or more")
	case !(o.limits.WaitingWarning > 0 && o.limits.WaitingCritical > 0):
		return usage("--warn-waiting and --max-waiting are seconds of waiting a second, above 0")
	}
	// Each waiter loses a second a second, so a site that allows more waiters allows their waiting.
	usual, allowed := model.DefaultLimits(), float64(o.limits.Waiters+1)
	if o.limits.Waiters > usual.MostWaiters(model.MySQL) && o.limits.WaitingWarning == usual.WaitingWarning && o.limits.WaitingCritical == usual.WaitingCritical {
		o.limits.WaitingWarning, o.limits.WaitingCritical = allowed, allowed
	}
	return nil
}
