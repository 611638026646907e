// Package cli is the command line: flags, option files and a file for each command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"locktop/internal/present"
	"locktop/internal/report"
)

// version is set when a release is built.
var version string

// Exit codes. The check command has its own.
const (
	exitFailure = 1
	exitUsage   = 2
)

// exit is an error with an exit code. One with no cause has already said all.
type exit struct {
	code  int
	cause error
}

func (e exit) Error() string { return fmt.Sprint(e.cause) }

func usage(format string, args ...any) error { return exit{exitUsage, fmt.Errorf(format, args...)} }

// Run executes a command line, and returns the exit code.
func Run(ctx context.Context, args []string, in io.Reader, out, errOut io.Writer) int {
	o := &options{}
	root := o.command()
	root.SetArgs(o.respell(args))
	root.SetIn(in)
	root.SetOut(out)
	root.SetErr(errOut)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	failure := exit{exitFailure, err}
	if errors.As(err, &failure); failure.cause == nil {
		return failure.code
	}
	message := withoutPasswords(failure.cause.Error(), args)
	if cmd.Name() == "check" {
		return o.checkFailed(cmd, message)
	}
	if warn(cmd, message); maps.Equal(cmd.Annotations, exitsAsCheck) {
		return int(report.Unknown)
	}
	return failure.code
}

// Command is the tree of commands, for the man page and the completions.
func Command() *cobra.Command { return new(options).command() }

func (o *options) command() *cobra.Command {
	root := &cobra.Command{
		Use:   "locktop [mysql://user@host:port | database]",
		Short: "top for database locks, on MySQL, MariaDB and TiDB",
		Long: "locktop shows who is blocking, how many wait, why, and what would fix it.\n" +
			"It connects as the mysql client does, with the same flags and option files.\n" +
			"It changes nothing on the server, unless you confirm a kill.",
		Example: "  locktop -h db1 -u dba -p\n  locktop --login-path=prod snapshot --json\n  locktop demo",
		Version: buildVersion(), Args: arguments(0, 1), RunE: o.watch, SilenceErrors: true, SilenceUsage: true, DisableAutoGenTag: true,
	}
	root.SetVersionTemplate("locktop {{.Version}}\n")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		// The rest of a run of short flags could be a password.
		text, _, _ := strings.Cut(err.Error(), " in -")
		if strings.HasPrefix(text, "bad flag syntax") {
			text, _, _ = strings.Cut(text, "=")
		}
		if before, _, cut := strings.Cut(text, "strconv.ParseInt"); cut {
			text = before + "write a whole number"
		}
		return usage("%s; see %s --help", text, cmd.CommandPath())
	})
	o.define(root)
	root.SetHelpFunc(o.showHelp)
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Before a release", []*cobra.Command{o.auditCommand(), o.holdersCommand()}},
		{"During an incident", []*cobra.Command{o.snapshotCommand(), o.profileCommand(), o.fleetCommand(), o.noteCommand()}},
		{"Afterwards", []*cobra.Command{o.deadlockCommand(), o.whyCommand(), o.incidentsCommand(), o.replayCommand(), o.reportCommand(), o.cutCommand()}},
		{"To be ready", []*cobra.Command{o.doctorCommand(), o.recordCommand(), o.checkCommand(), o.demoCommand(), versionCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, cmd := range group.commands {
			cmd.GroupID = group.title
			root.AddCommand(cmd)
		}
	}
	root.SetCompletionCommandGroupID("To be ready")
	return root
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Args: arguments(0, 0), Example: "  locktop version",
		Run: func(cmd *cobra.Command, _ []string) { fmt.Fprintln(cmd.OutOrStdout(), "locktop", buildVersion()) },
	}
}

// arguments never repeats what was typed: a stray word is often a password.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) > most && cmd.Flags().Changed("password"):
			return usage("the form is: %s; a password goes right after -p, with no space", cmd.UseLine())
		case len(args) < least || len(args) > most:
			return usage("the form is: %s; see %s --help", cmd.UseLine(), cmd.CommandPath())
		}
		return nil
	}
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" && info.Main.Version != "" {
		return strings.TrimPrefix(info.Main.Version, "v")
	}
	if version == "" {
		return "(devel)"
	}
	return version
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// textWidth is the terminal's width, or a width that suits a ticket.
func textWidth(cmd *cobra.Command) int {
	if file, ok := cmd.OutOrStdout().(*os.File); ok {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil && width >= 40 {
			return width
		}
	}
	return 120
}

func warn(cmd *cobra.Command, text string) {
	fmt.Fprintln(cmd.ErrOrStderr(), "locktop:", present.Clean(text))
}

// write prints JSON or text. Only the one that is chosen gets made.
func write(cmd *cobra.Command, asJSON bool, json func() []byte, text func() string) (err error) {
	if asJSON {
		_, err = cmd.OutOrStdout().Write(json())
	} else {
		_, err = io.WriteString(cmd.OutOrStdout(), text())
	}
	return err
}
