package tools

import (
	"strconv"
	"strings"
)

// Process is what a server knows of the program behind a connection.
type Process struct {
	// Program, PID and Library are what the client said of itself, so they can be any text.
	Program, PID, Library string
	Port                  int
}

// Find is a shell command that shows the process on its own host, or "". The port comes
// first, because a client in a container gives a pid that its host does not know.
func (p Process) Find() string {
	switch {
	case p.Port > 0:
		return "sudo ss -tnp 'sport = :" + strconv.Itoa(p.Port) + "'"
	case p.pid() != "":
		return "ps -fp " + p.pid()
	}
	return ""
}

func (p Process) pid() string {
	if _, err := strconv.ParseUint(p.PID, 10, 32); err != nil {
		return ""
	}
	return p.PID
}

// stackDumps each leave the process running. Node.js has none, since a request that waits is on no stack.
var stackDumps = []struct {
	// signs are parts of the name of a client library or a program, in lower case.
	signs   []string
	command string
}{
	{[]string{"connector/j"}, "jcmd PID Thread.print"},
	{[]string{"mysqlnd"}, "sudo phpspy --limit=1 --pid=PID"},
	{[]string{"pymysql", "python", "aiomysql", "asyncmy"}, "sudo py-spy dump --pid PID"},
	{[]string{"mysqlconnector", "connector-net"}, "dotnet-stack report --process-id PID"},
	{[]string{"go-mysql-driver"}, `printf 'goroutines -t\nexit\nn\n' | sudo dlv attach PID --allow-non-terminal-interactive`},
	{[]string{"ruby", "rails", "puma", "sidekiq"}, "sudo rbspy snapshot --pid PID"},
}

// DumpStack is a shell command that prints where the process is in its code, or "". It has PID where that is not known.
func (p Process) DumpStack() string {
	names := strings.ToLower(p.Library + " " + p.Program)
	for _, dump := range stackDumps {
		for _, sign := range dump.signs {
			switch {
			case !strings.Contains(names, sign):
			case p.pid() == "":
				return dump.command
			default:
				return strings.Replace(dump.command, "PID", p.pid(), 1)
			}
		}
	}
	return ""
}
