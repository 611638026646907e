// Package lab installs and starts throwaway servers on loopback, and stages
// named incidents on them, for tests and for practice.
package lab

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Versions are the servers that the lab can run.
var Versions = []string{"5.7", "8.0", "8.4", "9", MariaDB}

// MariaDB is Debian's build. The others are conda-forge's.
const MariaDB = "mariadb"

// InstallCommand is what a person runs to get the servers.
const InstallCommand = "go run ./internal/cmd/lab install"

// Home is where servers are installed: $LOCKTOP_LAB, or the user's cache.
func Home() string {
	if home := os.Getenv("LOCKTOP_LAB"); home != "" {
		return home
	}
	cache, _ := os.UserCacheDir()
	return filepath.Join(cache, "locktop-lab")
}

// Program is the path of one of a version's programs, or "".
func Program(version, name string) string {
	if version == MariaDB {
		for _, candidate := range []string{name, "/usr/sbin/" + name} {
			if path, err := exec.LookPath(candidate); err == nil {
				return path
			}
		}
		return ""
	}
	path, _ := exec.LookPath(filepath.Join(Home(), version, "bin", name))
	return path
}

func serverProgram(version string) string {
	if version == MariaDB {
		return Program(version, "mariadbd")
	}
	return Program(version, "mysqld")
}

// Installed reports whether Install has been run for the version. A MariaDB
// that merely happens to be on the machine does not count.
func Installed(version string) bool {
	_, err := os.Stat(pluginDir())
	return serverProgram(version) != "" && (version != MariaDB || err == nil)
}

// Install fetches a server, unless it is there already.
func Install(version string) error {
	dir := filepath.Join(Home(), version)
	switch {
	case !slices.Contains(Versions, version):
		return fmt.Errorf("there is no server %q; choose from %s", version, strings.Join(Versions, ", "))
	case Installed(version):
		return nil
	case version == MariaDB:
		return installMariaDBPlugin(dir)
	}
	if _, err := exec.LookPath("micromamba"); err != nil {
		return errors.New("the lab installs MySQL with micromamba; install that first")
	}
	packages := []string{"mysql-server=" + version, "mysql-client=" + version}
	if version == "5.7" {
		packages = []string{"mysql=5.7"}
	}
	return run("", "micromamba", append([]string{"create", "--quiet", "--yes", "--prefix", dir, "--channel", "conda-forge"}, packages...)...)
}

// pluginDir holds metadata_lock_info, once Install has unpacked it.
func pluginDir() string { return filepath.Join(Home(), MariaDB, "usr", "lib", "mysql", "plugin") }

// installMariaDBPlugin unpacks Debian's full server package, because
// installing that would start a service.
func installMariaDBPlugin(dir string) error {
	if serverProgram(MariaDB) == "" {
		return errors.New("MariaDB comes from Debian: run apt-get install mariadb-server-core mariadb-client")
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return run(dir, "sh", "-c", "apt-get download mariadb-server && dpkg -x mariadb-server_*.deb . && rm mariadb-server_*.deb")
}

func run(dir, program string, args ...string) error {
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", filepath.Base(program), err, out)
	}
	return nil
}
