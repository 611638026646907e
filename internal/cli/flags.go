package cli

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"locktop/internal/connect"
	"locktop/internal/optfile"
	"locktop/internal/redact"
	"locktop/internal/words"
	"locktop/model"
)

// options are all the settings, wherever they came from.
type options struct {
	connection connect.Settings
	files      optfile.Choice
	// ssl and verifyServer are the older ways to say what --ssl-mode says.
	ssl, skipSSL, verifyServer bool

	limits           model.Limits
	interval         time.Duration
	maxSize          int64
	redact, readOnly bool
	prometheus       bool
	record           string

	// mysqlFlags and ownFlags are what option files may set.
	mysqlFlags, ownFlags *pflag.FlagSet
}

func (o *options) level() redact.Level { return redact.Level(o.redact) }

// askPassword is the value of a bare -p. No shell can pass it.
const askPassword = "\x00"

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
	f.StringVarP(&c.Database, "database", "D", "", "a default database `name`, which locktop does not need")
	f.StringVar(&c.Protocol, "protocol", "", "the `kind` of connection: TCP or SOCKET")
	f.Var((*seconds)(&c.Timeout), "connect-timeout", "how long to wait for a connection")
	f.StringVar(&c.SSLMode, "ssl-mode", "", "the `mode`: DISABLED, PREFERRED (default), REQUIRED, VERIFY_CA or VERIFY_IDENTITY")
	f.StringVar(&c.SSLCA, "ssl-ca", "", "the `file` of trusted certificates")
	f.StringVar(&c.SSLCert, "ssl-cert", "", "the client's certificate `file`")
	f.StringVar(&c.SSLKey, "ssl-key", "", "the client's key `file`")
	f.StringVar(&c.TLSVersions, "tls-version", "", "the `list` of allowed protocols, such as TLSv1.2,TLSv1.3")
	f.StringVar(&c.ServerPublicKey, "server-public-key-path", "", "the server's RSA public key `file`")
	f.BoolVar(&c.Cleartext, "enable-cleartext-plugin", false, "allow IAM and LDAP tokens, over TLS or a socket only")

	// These are accepted so that a mysql command line works unchanged.
	known := pflag.NewFlagSet("", pflag.ContinueOnError)
	known.BoolVar(&o.ssl, "ssl", true, "")
	known.BoolVar(&o.skipSSL, "skip-ssl", false, "")
	known.BoolVar(&o.verifyServer, "ssl-verify-server-cert", false, "")
	for name, short := range map[string]string{"no-auto-rehash": "A", "compress": "C", "comments": "c", "get-server-public-key": ""} {
		known.BoolP(name, short, false, "")
	}
	known.String("default-character-set", "", "")
	known.String("prompt", "", "")
	known.VisitAll(func(flag *pflag.Flag) {
		flag.Hidden = true
		f.AddFlag(flag)
	})
	return f
}

func (o *options) settingFlags() *pflag.FlagSet {
	f := pflag.NewFlagSet("locktop", pflag.ContinueOnError)
	o.limits, o.interval, o.maxSize = model.DefaultLimits(), time.Second, 1<<30
	f.VarP((*seconds)(&o.interval), "interval", "i", "the time between readings")
	f.BoolVar(&o.readOnly, "read-only", false, "remove the kill key")
	f.BoolVar(&o.redact, "redact", false, "mask SQL literals, comments and key values everywhere")
	f.Var((*size)(&o.maxSize), "max-size", "the cap on a recording's size")
	f.Var((*seconds)(&o.limits.Transaction), "max-transaction", "threshold: a transaction's age")
	f.Var((*seconds)(&o.limits.Wait), "max-wait", "threshold: a lock wait")
	f.Var((*seconds)(&o.limits.MetadataWait), "max-metadata-wait", "threshold: a metadata lock wait")
	f.IntVar(&o.limits.Waiters, "max-waiters", o.limits.Waiters, "threshold: the `number` of waiters (default 10, or 5 on TiDB)")
	f.Lookup("max-waiters").DefValue = "0"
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
	}
	return nil
}

// spellOutPassword turns mysql's -p and -pSECRET, which pflag cannot read, into --password=.
func spellOutPassword(args []string) []string {
	spelled := append([]string{}, args...)
	for i, arg := range spelled {
		switch {
		case arg == "--":
			return spelled
		case arg == "-p", arg == "--password":
			spelled[i] = "--password=" + askPassword
		case arg == "--skip-password":
			spelled[i] = "--password="
		case strings.HasPrefix(arg, "-p"):
			spelled[i] = "--password=" + arg[2:]
		}
	}
	return spelled
}

// PasswordIn returns the part of a command-line argument that is a password, or "".
func PasswordIn(arg string) string {
	if rest, ok := strings.CutPrefix(arg, "mysql://"); ok {
		_, password, _ := strings.Cut(rest[:max(strings.LastIndexByte(rest, '@'), 0)], ":")
		return password
	}
	for _, flag := range []string{"--password=", "-p"} {
		if password, ok := strings.CutPrefix(arg, flag); ok {
			return password
		}
	}
	return ""
}

// seconds is a duration in which a bare number means seconds, as it does for mysql.
type seconds time.Duration

func (s *seconds) Set(text string) error {
	d, err := time.ParseDuration(text)
	if err != nil {
		d, err = time.ParseDuration(text + "s")
	}
	if err != nil || d < 0 {
		return errors.New("write a time such as 5, 500ms or 2m")
	}
	*s = seconds(d)
	return nil
}

func (s *seconds) String() string { return words.Duration(time.Duration(*s)) }

func (*seconds) Type() string { return "time" }

type size int64

func (s *size) Set(text string) error {
	text = strings.TrimSuffix(strings.ToUpper(text), "B")
	digits := strings.TrimRight(text, "KMG")
	shift, known := map[string]int{"": 0, "K": 10, "M": 20, "G": 30}[text[len(digits):]]
	n, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || !known || n > math.MaxInt64>>shift || n<<shift < 4<<10 {
		return errors.New("write a size of 4K or more, such as 500M or 2G")
	}
	*s = size(n << shift)
	return nil
}

func (s *size) String() string { return strconv.FormatInt(int64(*s)>>20, 10) + "M" }

func (*size) Type() string { return "size" }
