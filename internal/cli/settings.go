package cli

import (
	"cmp"
	"net/url"
	"os"
	"os/user"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"locktop/internal/connect"
	"locktop/internal/optfile"
)

var optionGroups = []string{"client", "client-server", "client-mariadb", "mysql", "mariadb-client", "locktop"}

// settle fills in what the command line left open: from its URL or database
// argument, then the option files, then the environment.
func (o *options) settle(cmd *cobra.Command, target []string) error {
	c := &o.connection
	c.UserFrom, c.PasswordFrom = "the command line", "the command line"
	if len(target) > 0 {
		if err := o.applyTarget(target[0]); err != nil {
			return err
		}
	}
	typed := map[string]bool{}
	cmd.Flags().VisitAll(func(f *pflag.Flag) { typed[f.Name] = f.Changed })
	for name, variable := range map[string]string{"host": "MYSQL_HOST", "port": "MYSQL_TCP_PORT", "socket": "MYSQL_UNIX_PORT", "password": "MYSQL_PWD"} {
		if value := os.Getenv(variable); value != "" && !typed[name] {
			if err := o.set(o.mysqlFlags.Lookup(name), value, variable); err != nil {
				return err
			}
		}
	}
	options, err := optfile.Load(o.files, optionGroups, func(text string) { warn(cmd, text) })
	if err != nil {
		return err
	}
	for _, option := range options {
		if err := o.applyOption(option, typed); err != nil {
			return err
		}
	}
	if c.InitCommand != "" && !typed["init-command"] && !connect.AllowedAtLogin(c.InitCommand) {
		warn(cmd, "the option file's init-command is not run: locktop runs only a SET ROLE")
		c.InitCommand = ""
	}
	if account, err := user.Current(); c.User == "" && err == nil {
		c.User, c.UserFrom = account.Username, "your login name"
	}
	o.preferTypedAddress(typed)
	o.applyOlderSSLOptions(typed)
	return o.validate()
}

// preferTypedAddress drops what would lead to another server than the one
// typed. mysql itself would follow an option file's socket past a typed port.
func (o *options) preferTypedAddress(typed map[string]bool) {
	c := &o.connection
	c.PortTyped = typed["port"]
	remoteHost := typed["host"] && c.Host != "localhost"
	switch {
	case typed["protocol"]:
	case typed["socket"] && !remoteHost:
		c.Host, c.Protocol = "localhost", ""
	case typed["port"], remoteHost:
		c.Socket, c.Protocol = "", "tcp"
	}
}

func (o *options) applyOlderSSLOptions(typed map[string]bool) {
	tls := &o.connection.TLS
	switch {
	case typed["ssl-mode"]:
	case !o.ssl && (tls.Mode == "" || typed["ssl"]):
		tls.Mode = "DISABLED"
	case o.verifyServer:
		tls.Mode = "VERIFY_IDENTITY"
	case typed["ssl"]:
		tls.Asked = true
	}
}

func (o *options) set(flag *pflag.Flag, value, origin string) error {
	if flag.Value.Type() == "bool" {
		value = cmp.Or(map[string]string{"on": "1", "yes": "1", "off": "0", "no": "0"}[strings.ToLower(value)], strings.ToLower(value))
	}
	if flag.Value.Set(value) != nil {
		// The value is not repeated: a mangled line may hold a password.
		return usage("%s: %s needs a %s; see locktop --help", origin, flag.Name, strings.NewReplacer("int", "whole number", "float64", "number", "bool", "value of on or off").Replace(flag.Value.Type()))
	}
	switch flag.Name {
	case "user":
		o.connection.UserFrom = origin
	case "password":
		o.connection.PasswordFrom = origin
	}
	return nil
}

// lookUp finds an option by its name or, as MariaDB's client does, by a prefix of only one.
func lookUp(flags *pflag.FlagSet, name string) *pflag.Flag {
	if flag := flags.Lookup(name); flag != nil || len(name) < len("pass") {
		return flag
	}
	var matches []*pflag.Flag
	flags.VisitAll(func(flag *pflag.Flag) {
		if strings.HasPrefix(flag.Name, name) {
			matches = append(matches, flag)
		}
	})
	if len(matches) != 1 {
		return nil
	}
	return matches[0]
}

// narrowsTrust reports whether an option that locktop lacks would make mysql refuse some servers.
func narrowsTrust(option optfile.Option) bool {
	unset := !option.Bare && slices.Contains([]string{"", "0", "off"}, strings.ToLower(option.Value))
	return !unset && (strings.HasPrefix(option.Name, "ssl-") || strings.HasPrefix(option.Name, "tls-"))
}

func (o *options) applyOption(option optfile.Option, typed map[string]bool) error {
	var loose bool
	option.Name, loose = strings.CutPrefix(option.Name, "loose-")
	option = withoutSwitchPrefix(option, o.mysqlFlags)
	name, own := option.Name, strings.HasPrefix(option.Group, "locktop")
	flag := lookUp(o.mysqlFlags, name)
	if own && o.ownFlags.Lookup(name) != nil {
		flag = o.ownFlags.Lookup(name)
	}
	if flag != nil {
		name = flag.Name
	}
	// A mangled line may hold a password after its name.
	name, _, _ = strings.Cut(strings.ReplaceAll(name, ":", " "), " ")
	value := option.Value
	switch {
	case flag == nil && own && !loose:
		return usage("%s: [%s] has no setting %q; it takes the long names in locktop --help", option.File, option.Group, name)
	case flag == nil && narrowsTrust(option):
		return usage("%s: locktop cannot honour %s, and will not connect with less care than it asks for; use --ssl-ca and a --defaults-file without it", option.File, name)
	case flag == nil, typed[name]: // mysql has many options that mean nothing here
		return nil
	case option.Bare && name == "password":
		value = askPassword
	case option.Bare && flag.NoOptDefVal == "":
		return usage("%s: %s needs a value, as in %s=...", option.File, name, name)
	case option.Bare:
		value = flag.NoOptDefVal
	}
	return o.set(flag, value, option.File)
}

// applyTarget takes a mysql:// URL or a database name. Flags override it.
func (o *options) applyTarget(target string) error {
	settings := map[string]string{"database": target}
	if strings.Contains(target, "://") {
		u, err := url.Parse(target)
		if err != nil || u.Scheme != "mysql" || u.Fragment != "" || strings.Contains(u.Path+u.RawQuery, "@") {
			return usage("write the URL as mysql://user:password@host:port, with any @ : / ? # or %% in the password percent-encoded")
		}
		password, _ := u.User.Password()
		settings = map[string]string{"host": u.Hostname(), "port": u.Port(), "user": u.User.Username(), "password": password, "database": strings.TrimPrefix(u.Path, "/")}
		for name, values := range u.Query() {
			settings[name] = values[0]
		}
	}
	for name, value := range settings {
		flag := o.mysqlFlags.Lookup(strings.ReplaceAll(name, "_", "-"))
		if flag == nil {
			return usage("the URL has no option %q; it takes the connection flags' long names, such as ssl-mode", name)
		}
		if value == "" || flag.Changed {
			continue
		}
		if err := o.set(flag, value, "the URL"); err != nil {
			return err
		}
		flag.Changed = true
	}
	return nil
}
