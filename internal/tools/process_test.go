package tools

import "testing"

func TestCommandsForAProcess(t *testing.T) {
	for p, want := range map[Process][2]string{
		{Port: 39748, PID: "12", Library: "MariaDB Connector/J"}: {"sudo ss -tnp 'sport = :39748'", "jcmd 12 Thread.print"},
		{PID: "12", Library: "pymysql"}:                          {"ps -fp 12", "sudo py-spy dump --pid 12"},
		{PID: "12; reboot", Library: "pymysql"}:                  {"", "sudo py-spy dump --pid PID"},
		{Port: 1, Library: "Node-MySQL-2"}:                       {"sudo ss -tnp 'sport = :1'", ""},
	} {
		if got := [2]string{p.Find(), p.DumpStack()}; got != want {
			t.Errorf("%+v: %q", p, got)
		}
	}
}
