package lab

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Tool is a backup or migration program, run as it comes.
type Tool struct {
	name string
	// packages are Debian's, for one that does not come with the servers.
	packages []string
	// reach are the options by which it logs in to a server as the administrator, and does nothing else.
	reach func(s *Server) []string
}

func likeMySQL(s *Server) []string {
	return []string{"--no-defaults", "--host=127.0.0.1", "--port=" + strconv.Itoa(s.Port), "--user=root"}
}

// The tools. Dump and Client are those of the server's own release. Percona works on shop.orders.
var (
	Dump   = &Tool{name: "mysqldump", reach: likeMySQL}
	Client = &Tool{name: "mysql", reach: likeMySQL}
	Stalk  = &Tool{"pt-stalk", []string{"percona-toolkit"}, func(s *Server) []string {
		return append([]string{"--defaults-file=" + os.DevNull, "--pid=" + s.scratch(), "--log=" + s.scratch()}, likeMySQL(s)[1:]...)
	}}
	Mariabackup = &Tool{"mariabackup", []string{"mariadb-backup"}, func(s *Server) []string {
		return append(likeMySQL(s), "--target-dir="+s.scratch())
	}}
	Mydumper = &Tool{"mydumper", []string{"mydumper"}, func(s *Server) []string {
		return append(likeMySQL(s)[1:], "--defaults-file="+os.DevNull, "--outputdir="+s.scratch())
	}}
	Percona = &Tool{"pt-online-schema-change", []string{"percona-toolkit"}, func(s *Server) []string {
		// It ignores --port beside a DSN.
		dsn := fmt.Sprintf("h=127.0.0.1,P=%d,u=root,F=%s,D=shop,t=orders", s.Port, os.DevNull)
		return []string{"--no-version-check", "--recursion-method=none", dsn}
	}}
	Ghost = &Tool{name: "gh-ost", reach: func(s *Server) []string {
		return append(likeMySQL(s)[1:], "--allow-on-master", "--serve-socket-file="+s.scratch())
	}}
)

// scratch is a path that nothing has yet, which goes with the server.
func (s *Server) scratch() string {
	return filepath.Join(s.Dir, strconv.FormatInt(time.Now().UnixNano(), 36))
}

// Install fetches the tool, unless it is there already.
func (t *Tool) Install() error {
	switch {
	case t == Ghost:
		_, file, _, _ := runtime.Caller(0) // the lab always runs from a clone
		return Run(filepath.Join(filepath.Dir(file), "ghost"), "go", "build", "-o", t.program(""), "github.com/github/gh-ost/go/cmd/gh-ost")
	case t.packages != nil:
		return InstallPackages(t.packages...)
	}
	return nil
}

func (t *Tool) program(version string) string {
	switch {
	case t == Ghost:
		return filepath.Join(Home(), t.name)
	case t == Dump && version == MariaDB:
		return "mariadb-dump"
	case t == Client && version == MariaDB:
		return "mariadb"
	case t == Dump, t == Client:
		return Program(version, t.name)
	}
	return t.name
}

// Output runs a tool to its end, and returns all that it printed.
func (s *Server) Output(t *Tool, input string, args ...string) (string, error) {
	if err := t.Install(); err != nil {
		return "", err
	}
	cmd := exec.Command(t.program(s.Version), append(t.reach(s), args...)...)
	cmd.Stdin = strings.NewReader(input)
	output, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", t.name, err, output[max(len(output)-2000, 0):])
	}
	return string(output), err
}

// Running is a tool at work. Nothing reads its output until Finish, so a dump stops in its first large table.
type Running struct {
	cmd    *exec.Cmd
	output *os.File
	errors bytes.Buffer
	exited chan struct{}
}

// Launch starts a tool, which ends with the stage.
func (st *Stage) Launch(t *Tool, args ...string) *Running {
	if st.Err == nil {
		st.Err = t.Install()
	}
	return st.Spawn(exec.Command(t.program(st.Version), append(t.reach(st.Server), args...)...))
}

// Spawn starts any program, which ends with the stage.
func (st *Stage) Spawn(cmd *exec.Cmd) *Running {
	r := &Running{cmd: cmd, exited: make(chan struct{})}
	var input *os.File
	if st.Err == nil {
		r.output, input, st.Err = os.Pipe()
	}
	if st.Err != nil {
		return r
	}
	defer input.Close()
	r.cmd.Stdout, r.cmd.Stderr = input, &r.errors
	started := make(chan error)
	go supervise(r.cmd, started, r.exited)
	if st.Err = <-started; st.Err == nil {
		st.tools = append(st.tools, r)
	}
	return r
}

// Failure is its complaint, if it has already ended with one.
func (r *Running) Failure() error {
	select {
	case <-r.exited:
		return r.Finish()
	default:
		return nil
	}
}

// Finish lets the tool run to its end, and returns its complaint if it failed.
func (r *Running) Finish() error {
	if r.cmd.Process == nil {
		return errors.New("the tool did not start")
	}
	_, _ = io.Copy(io.Discard, r.output) // it ends with the tool
	if <-r.exited; !r.cmd.ProcessState.Success() {
		return fmt.Errorf("%s failed: %s", filepath.Base(r.cmd.Path), r.errors.Bytes()[max(r.errors.Len()-2000, 0):])
	}
	return nil
}

// LetToolsFinish is what it means to wait for a backup.
func (st *Stage) LetToolsFinish() {
	for _, r := range st.tools {
		st.Err = errors.Join(st.Err, r.thaw(), r.Finish())
	}
}

func (r *Running) stop() {
	_ = r.cmd.Process.Kill() // it may have ended
	<-r.exited
	_ = r.output.Close()
}

// stopTools also ends what they have left running on the server.
func (st *Stage) stopTools() {
	if st.tools == nil {
		return
	}
	for _, r := range slices.Backward(st.tools) {
		r.stop()
	}
	st.tools = nil
	st.Until("the tools' statements to end", func() bool {
		left := st.Pairs("SELECT id, command FROM " + st.processlist() + " WHERE user = 'root' AND command <> 'Sleep' AND id <> CONNECTION_ID() AND " + WaitsAboveInnoDB)
		for id := range left {
			_ = st.Exec("KILL " + id) // it may have gone already
		}
		return len(left) == 0
	})
}
