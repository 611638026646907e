package cli

import (
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"locktop/internal/optfile"
)

// askPassword is the value of a bare -p. No shell can pass it.
const askPassword = "\x00"

// respell turns what mysql accepts and pflag does not into long flags with
// values: -p, -pSECRET, and prefixes such as --skip- and --loose-.
func (o *options) respell(args []string) []string {
	spelled := append([]string{}, args...)
	for i, arg := range spelled {
		switch {
		case arg == "--":
			return spelled
		case arg == "-p", arg == "--password":
			spelled[i] = "--password=" + askPassword
		case strings.HasPrefix(arg, "-p"):
			spelled[i] = "--password=" + arg[2:]
		case strings.HasPrefix(arg, "--"):
			name, value, assigned := strings.Cut(strings.TrimPrefix(arg[2:], "loose-"), "=")
			option := optfile.Option{Name: strings.ReplaceAll(name, "_", "-"), Value: value, Bare: !assigned}
			if option = withoutSwitchPrefix(option, o.mysqlFlags); !option.Bare && o.mysqlFlags.Lookup(option.Name) != nil {
				spelled[i] = "--" + option.Name + "=" + option.Value
			}
		}
	}
	return spelled
}

// withoutSwitchPrefix turns skip-ssl into ssl=false, and enable-ssl into ssl=true.
func withoutSwitchPrefix(option optfile.Option, flags *pflag.FlagSet) optfile.Option {
	prefix, name, _ := strings.Cut(option.Name, "-")
	flag := flags.Lookup(name)
	if flag == nil || !slices.Contains([]string{"skip", "disable", "enable"}, prefix) {
		return option
	}
	affirmed := option.Bare || !slices.Contains([]string{"0", "off", "no", "false"}, strings.ToLower(option.Value))
	on := affirmed == (prefix == "enable")
	switch {
	case flag.Value.Type() == "bool":
		option.Value = strconv.FormatBool(on)
	case on:
		return option
	default:
		option.Value = ""
	}
	option.Name, option.Bare = name, false
	return option
}

// PasswordsIn returns the parts of a command-line argument that are passwords.
func PasswordsIn(arg string) []string {
	for _, flag := range []string{"--password=", "--loose-password=", "-p"} {
		if password, ok := strings.CutPrefix(arg, flag); ok {
			return []string{password}
		}
	}
	_, address, isURL := strings.Cut(arg, "://")
	if !isURL {
		return nil
	}
	account := address[:max(strings.LastIndexByte(address, '@'), 0)]
	_, inAccount, _ := strings.Cut(account, ":")
	_, inQuery, _ := strings.Cut(address, "password=")
	inQuery, _, _ = strings.Cut(inQuery, "&")
	return []string{inAccount, inQuery}
}

// withoutPasswords keeps a URL's password out of a message that repeats an argument.
func withoutPasswords(message string, args []string) string {
	for _, arg := range args {
		if !strings.Contains(arg, "://") {
			continue
		}
		masked := arg
		for _, password := range PasswordsIn(arg) {
			if password != "" {
				masked = strings.ReplaceAll(masked, password, "?")
			}
		}
		message = strings.ReplaceAll(message, arg, masked)
	}
	return message
}
