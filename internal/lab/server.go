package lab

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/go-sql-driver/mysql"

	"locktop/internal/connect"
)

// Server is a throwaway server, whose root account has no password.
type Server struct {
	Version string
	// Dir holds its data, socket and error log.
	Dir  string
	Port int
	// DB is a pool of root connections.
	DB *sql.DB

	config      *mysql.Config
	options     []string
	process     *exec.Cmd
	exited      chan struct{}
	hasAccounts bool
}

// WithHistory are the options by which MariaDB keeps a history of statements.
var WithHistory = []string{
	"--performance-schema=ON", "--performance-schema-consumer-events-statements-current=ON", "--performance-schema-consumer-events-statements-history=ON",
}

// KeepLongHistory turns that consumer on or off, as doctor advises. It does nothing where performance_schema is off.
func (s *Server) KeepLongHistory(on bool) error {
	value := map[bool]string{true: "YES", false: "NO"}[on]
	return s.Exec("UPDATE performance_schema.setup_consumers SET enabled = '" + value + "' WHERE name = 'events_statements_history_long'")
}

// TiDB is the Version of a cluster that Attach reached.
const TiDB = "tidb"

// Start runs a new server with extra mysqld options.
func Start(version string, options ...string) (*Server, error) {
	if !Installed(version) {
		return nil, fmt.Errorf("server %s is not installed; run %s", version, InstallCommand)
	}
	template, err := dataTemplate(version)
	if err != nil {
		return nil, err
	}
	s := &Server{Version: version, options: options, config: mysql.NewConfig()}
	if s.Dir, err = os.MkdirTemp("", "locktop-lab"); err != nil {
		return nil, err
	}
	if err = os.CopyFS(filepath.Join(s.Dir, "data"), os.DirFS(template)); err == nil {
		_ = os.Remove(filepath.Join(s.Dir, "data", "auto.cnf")) // so that each has its own UUID; MariaDB has none
		s.Port, err = FreePort()
	}
	if err == nil {
		s.config.User, s.config.Net, s.config.Addr = "root", "tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(s.Port))
		s.open()
		err = s.Resume()
	}
	if err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

// Attach uses a running TiDB cluster, whose schema "shop" staging will replace.
func Attach(dsn string) (*Server, error) {
	config, err := mysql.ParseDSN(dsn)
	if err != nil {
		return nil, err
	}
	s := &Server{Version: TiDB, config: config}
	s.open()
	return s, s.DB.Ping()
}

func (s *Server) open() {
	s.config.Logger, s.config.InterpolateParams = &mysql.NopLogger{}, true
	s.DB = s.Pool(s.config.User, s.config.Passwd, "")
	s.DB.SetMaxIdleConns(1)
}

// Pool returns a new pool of connections as an account.
func (s *Server) Pool(account, password, schema string) *sql.DB {
	return s.pool(account, password, schema, 0)
}

// pool gives its connections the pid of another process, unless that is 0.
func (s *Server) pool(account, password, schema string, pid int) *sql.DB {
	config := s.config.Clone()
	config.User, config.Passwd, config.DBName, config.ConnectionAttributes = account, password, schema, "program_name:shop-api"
	if pid != 0 {
		config.ConnectionAttributes += ",_pid:" + strconv.Itoa(pid)
		config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, address)
			return &otherProcess{Conn: conn}, err
		}
	}
	connector, _ := mysql.NewConnector(config) // the configuration is known to be valid
	db := sql.OpenDB(connector)
	db.SetMaxIdleConns(0)
	return db
}

// otherProcess renames the pid that the driver sends as it logs in, so that the one after it counts.
type otherProcess struct {
	net.Conn
	loggedIn bool
}

func (c *otherProcess) Write(packet []byte) (int, error) {
	if !c.loggedIn {
		packet, c.loggedIn = bytes.Replace(packet, []byte("\x04_pid"), []byte("\x04_lab"), 1), true
	}
	return c.Conn.Write(packet)
}

// Settings connect locktop to the server as its administrator.
func (s *Server) Settings() connect.Settings {
	host, port, _ := net.SplitHostPort(s.config.Addr)
	number, _ := strconv.Atoi(port)
	return connect.Settings{Host: host, Port: number, Protocol: "tcp", User: s.config.User, Password: s.config.Passwd}
}

// Flags are Settings as a command line, on which no option file has a say.
func (s *Server) Flags() []string {
	return []string{"--no-defaults", "-h", "127.0.0.1", "-P", strconv.Itoa(s.Port), "-u", "root", "--password="}
}

// IsMySQL8 reports whether it is MySQL 8 or later.
func (s *Server) IsMySQL8() bool { return s.Version[0] == '8' || s.Version == "9" }

// Socket is the path of the server's socket.
func (s *Server) Socket() string { return filepath.Join(s.Dir, "sock") }

// ErrorLog is the path of the server's error log.
func (s *Server) ErrorLog() string { return filepath.Join(s.Dir, "error.log") }

// smallFiles keeps a data directory quick to copy. Nothing here needs to survive a power cut.
func smallFiles(version string) []string {
	account, _ := user.Current()
	options := []string{"--no-defaults", "--user=" + account.Username, "--innodb-flush-log-at-trx-commit=0", "--innodb-doublewrite=0", "--innodb-use-native-aio=0"}
	if version == "5.7" || version == MariaDB {
		return append(options, "--innodb-log-file-size=16M")
	}
	return append(options, "--innodb-redo-log-capacity=32M", "--innodb-flush-method=nosync", "--mysqlx=OFF", "--skip-log-bin")
}

// dataTemplate initialises a data directory once, for every server to copy.
func dataTemplate(version string) (string, error) {
	template := filepath.Join(Home(), "data-"+version)
	if _, err := os.Stat(template); err == nil {
		return template, nil
	}
	if err := os.MkdirAll(Home(), 0o755); err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(Home(), "new-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	program, options := serverProgram(version), append(smallFiles(version), "--datadir="+dir, "--tmpdir="+dir)
	if version == MariaDB {
		program, options = Program(version, "mariadb-install-db"), append(options, "--auth-root-authentication-method=normal", "--skip-test-db")
	} else {
		options = append(options, "--initialize-insecure")
	}
	if err = Run("", program, options...); err != nil {
		return "", err
	}
	_ = os.Rename(dir, template) // another process may have got there first
	return template, nil
}

// Resume starts the server's process, and waits until it answers.
func (s *Server) Resume() error {
	options := append(smallFiles(s.Version), "--datadir="+filepath.Join(s.Dir, "data"), "--bind-address=127.0.0.1", "--port="+strconv.Itoa(s.Port),
		"--socket="+s.Socket(), "--pid-file="+filepath.Join(s.Dir, "pid"), "--log-error="+s.ErrorLog(), "--tmpdir="+s.Dir,
		"--max-connections=600", "--innodb-lock-wait-timeout=3600", "--character-set-server=utf8mb4", "--innodb-autoinc-lock-mode=1")
	if s.Version == MariaDB {
		options = append(options, "--plugin-dir="+pluginDir())
	}
	s.process, s.exited = exec.Command(serverProgram(s.Version), slices.Concat(options, s.options)...), make(chan struct{})
	started := make(chan error)
	go supervise(s.process, started, s.exited)
	if err := <-started; err != nil {
		s.process = nil
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	for s.DB.PingContext(ctx) != nil {
		select {
		case <-time.After(50 * time.Millisecond):
			continue
		case <-s.exited:
		case <-ctx.Done():
		}
		log, _ := os.ReadFile(s.ErrorLog())
		return fmt.Errorf("server %s did not start:\n%s", s.Version, log)
	}
	return nil
}

// RestartWith shuts the server down, and starts it with more options.
func (s *Server) RestartWith(options ...string) error {
	if err := s.Exec("SHUTDOWN"); err != nil {
		return err
	}
	<-s.exited
	s.options = slices.Concat(s.options, options)
	return s.Resume()
}

// Crash ends the server's process at once, and keeps its data.
func (s *Server) Crash() {
	if s.process != nil {
		_ = s.process.Process.Kill()
		<-s.exited
	}
}

// Stop ends the server and removes its files.
func (s *Server) Stop() {
	s.Crash()
	if s.DB != nil {
		_ = s.DB.Close()
	}
	_ = os.RemoveAll(s.Dir)
}

// Exec runs statements as the administrator.
func (s *Server) Exec(statements ...string) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for _, statement := range statements {
		if _, err := s.DB.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("%.200s: %w", statement, err)
		}
	}
	return nil
}

// Watcher makes an account with only the grants that the README gives, and returns its settings.
func (s *Server) Watcher() (connect.Settings, error) {
	kill := "CONNECTION_ADMIN"
	switch s.Version {
	case "5.7":
		kill = "SUPER"
	case MariaDB:
		kill = "CONNECTION ADMIN"
	}
	settings := s.Settings()
	settings.User = "dba"
	return settings, s.Exec("CREATE USER IF NOT EXISTS dba", "GRANT PROCESS, REPLICATION CLIENT, "+kill+" ON *.* TO dba", "GRANT SELECT ON performance_schema.* TO dba")
}
