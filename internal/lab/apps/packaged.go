package apps

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"locktop/internal/lab"
)

// Packaged is an application that is installed from its makers' package, and reports nothing of itself.
type Packaged struct {
	Name, About string
	// Modes are the ways in which it can be run.
	Modes []Mode

	// locking matches the statement that takes its contended lock, the first time in a transaction.
	locking *regexp.Regexp
	install func() error
	start   func(*lab.Stage, Load) (stop func())
}

// Mode is what an application's clients run into.
type Mode string

// The modes.
const (
	Hang     Mode = "hang"
	Busy     Mode = "busy"
	Deadlock Mode = "deadlock"
)

// Load is a mode, and how many clients run at once.
type Load struct {
	Mode    Mode
	Clients int
}

// Packages lists those applications.
var Packages = []Packaged{
	{
		Name: "mediawiki", About: "edits through its API, with a connection for each request, and callers in comments",
		Modes: []Mode{Hang, Deadlock}, locking: regexp.MustCompile("(?s)FROM `page` .*FOR UPDATE|^UPDATE .*`page` SET"),
		install: installMediaWiki, start: startMediaWiki,
	},
	{
		Name: "quartz", About: "a cluster of schedulers on JDBC, whose transactions take about a millisecond",
		Modes: []Mode{Hang, Busy}, locking: regexp.MustCompile(`QRTZ_LOCKS .*FOR UPDATE`),
		install: installQuartz, start: startQuartz,
	},
	{
		Name: "sequelize", About: "a forum that counts each topic's replies, with prepared INSERTs and no tags",
		Modes: []Mode{Hang, Busy, Deadlock}, locking: regexp.MustCompile("^UPDATE `topics`"),
		install: InstallNode, start: startSequelize,
	},
}

// FindPackaged returns the one with a name.
func FindPackaged(name string) (Packaged, bool) {
	at := slices.IndexFunc(Packages, func(p Packaged) bool { return p.Name == name })
	if at < 0 {
		return Packaged{}, false
	}
	return Packages[at], true
}

// Start installs it if need be, and runs it on a fresh schema until stop is called.
func (p Packaged) Start(server *lab.Server, load Load) (stage *lab.Stage, stop func() error, err error) {
	if err := p.install(); err != nil {
		return nil, nil, err
	}
	stage = server.NewStageOf(emptyShop)
	stopClients := p.start(stage, load)
	stop = func() error {
		stopClients()
		err := stage.Close()
		stage.Until("its connections to end", func() bool {
			for id := range stage.Pairs("SELECT id, user FROM information_schema.processlist WHERE user = 'shop' AND command <> 'Sleep'") {
				_ = stage.Exec("KILL " + id) // it may have gone already
			}
			return stage.Connections("user = 'shop'") == 0
		})
		return errors.Join(err, stage.Err)
	}
	if stage.Err != nil {
		return nil, nil, fmt.Errorf("%s on %s: %w", p.Name, server.Version, stop())
	}
	return stage, stop, nil
}

func (l Load) command(stage *lab.Stage, folder, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = filepath.Join(programs(), folder)
	cmd.Env = append(os.Environ(), "PORT="+strconv.Itoa(stage.Port), "CLIENTS="+strconv.Itoa(l.Clients), "MODE="+string(l.Mode))
	return cmd
}

// spawn starts a program that has all its clients in it, and returns once it has come to a table.
func spawn(stage *lab.Stage, cmd *exec.Cmd, table string) (stop func()) {
	running := stage.Spawn(cmd)
	stage.Until("the application to start", func() bool {
		stage.Err = running.Failure()
		made := stage.Count("SELECT COUNT(*) FROM information_schema.tables WHERE table_schema = 'shop' AND table_name = '"+table+"'") > 0
		return made && stage.Count("SELECT COUNT(*) FROM shop."+table) > 0
	})
	return func() {} // it ends with the stage
}

func installQuartz() error {
	return lab.InstallPackages("libquartz2-java", "libmariadb-java", "default-jdk-headless")
}

func startQuartz(stage *lab.Stage, load Load) (stop func()) {
	var classPath string
	for _, jar := range []string{"quartz2", "HikariCP", "c3p0", "slf4j-api", "slf4j-nop", "mariadb-java-client"} {
		classPath += "/usr/share/java/" + jar + ".jar:"
	}
	return spawn(stage, load.command(stage, "quartz", "java", "-XX:TieredStopAtLevel=1", "-cp", classPath, "Main.java"), "QRTZ_SCHEDULER_STATE")
}

func nodeModules() string { return filepath.Join(lab.Home(), "node", "node_modules") }

// InstallNode fetches the libraries for Node.js from npm.
func InstallNode() error {
	if _, err := os.Stat(filepath.Join(nodeModules(), "knex")); err == nil {
		return nil
	}
	if _, err := exec.LookPath("npm"); err != nil {
		return errors.New("the lab takes Sequelize and Knex from npm, which is not on the PATH; install Node.js 20 or later")
	}
	return lab.Run("", "npm", "install", "--prefix", filepath.Dir(nodeModules()), "--ignore-scripts", "--no-audit", "--no-fund",
		"sequelize@6.37.8", "mysql2@3", "knex@3")
}

func startSequelize(stage *lab.Stage, load Load) (stop func()) {
	cmd := load.command(stage, "sequelize", "node", "main.js")
	cmd.Env = append(cmd.Env, "NODE_PATH="+nodeModules())
	return spawn(stage, cmd, "topics")
}
