package cli

import (
	"cmp"
	"net/url"
	"os"
	"os/user"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"locktop/internal/optfile"
)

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
	c.PortTyped = o.mysqlFlags.Changed("port")
	typed := map[string]bool{}
	cmd.Flags().VisitAll(func(f *pflag.Flag) { typed[f.Name] = f.Changed })
	for name, variable := range map[string]string{"host": "MYSQL_HOST", "port": "MYSQL_TCP_PORT", "socket": "MYSQL_UNIX_PORT", "password": "MYSQL_PWD"} {
		if value := os.Getenv(variable); value != "" && !typed[name] {
			if err := o.set(o.mysqlFlags.Lookup(name), value, variable); err != nil {
				return err
			}
		}
	}
	options, err := optfile.Load(o.files, []string{"client", "client-server", "client-mariadb", "mysql", "locktop"}, func(text string) { warn(cmd, text) })
	if err != nil {
		return err
	}
	for _, option := range options {
		if err := o.applyOption(option, typed); err != nil {
			return err
		}
	}
	if account, err := user.Current(); c.User == "" && err == nil {
		c.User, c.UserFrom = account.Username, "your login name"
	}
	switch {
	case typed["ssl-mode"]:
	case (o.skipSSL || !o.ssl) && (c.SSLMode == "" || typed["ssl"] || typed["skip-ssl"]):
		c.SSLMode = "DISABLED"
	case o.verifyServer:
		c.SSLMode = "VERIFY_IDENTITY"
	case typed["ssl"]:
		c.SSLMode = cmp.Or(c.SSLMode, map[bool]string{true: "REQUIRED"}[c.SSLCA == ""])
	}
	return o.validate()
}

func (o *options) set(flag *pflag.Flag, value, origin string) error {
	if flag.Value.Type() == "bool" {
		value = cmp.Or(map[string]string{"on": "1", "yes": "1", "off": "0", "no": "0"}[strings.ToLower(value)], strings.ToLower(value))
	}
	if flag.Value.Set(value) != nil {
		// The value is not repeated: a mangled line may hold a password.
		return usage("%s: %s needs a %s; see locktop --help", origin, flag.Name, strings.NewReplacer("int", "whole number", "bool", "value of on or off").Replace(flag.Value.Type()))
	}
	switch flag.Name {
	case "user":
		o.connection.UserFrom = origin
	case "password":
		o.connection.PasswordFrom = origin
	}
	return nil
}

func (o *options) applyOption(option optfile.Option, typed map[string]bool) error {
	name, loose := strings.CutPrefix(option.Name, "loose-")
	flag, own := o.mysqlFlags.Lookup(name), strings.HasPrefix(option.Group, "locktop")
	if flag == nil && own {
		flag = o.ownFlags.Lookup(name)
	}
	value := option.Value
	switch {
	case flag == nil && own && !loose:
		name, _, _ = strings.Cut(strings.ReplaceAll(name, ":", " "), " ")
		return usage("%s: [%s] has no setting %q; it takes the long names in locktop --help", option.File, option.Group, name)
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
