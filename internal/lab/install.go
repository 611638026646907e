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

// FullMatrix is the variable that makes the tests try every case on every server.
const FullMatrix = "LOCKTOP_TEST_MATRIX"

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
	_, err := os.Stat(galeraLibrary())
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
		return installMariaDB(dir)
	}
	if _, err := exec.LookPath("micromamba"); err != nil {
		return errors.New("the lab installs MySQL from conda-forge with micromamba, which is not on the PATH; install it from https://mamba.readthedocs.io")
	}
	packages := []string{"mysql-server=" + version, "mysql-client=" + version}
	if version == "5.7" {
		packages = []string{"mysql=5.7"}
	}
	return Run("", "micromamba", append([]string{"create", "--quiet", "--yes", "--prefix", dir, "--channel", "conda-forge"}, packages...)...)
}

// pluginDir holds metadata_lock_info, once Install has unpacked it.
func pluginDir() string { return filepath.Join(Home(), MariaDB, "usr", "lib", "mysql", "plugin") }

func galeraLibrary() string {
	return filepath.Join(Home(), MariaDB, "usr", "lib", "galera", "libgalera_smm.so")
}

// installMariaDB only unpacks the packages with the plugins and Galera, because installing them would start a service.
func installMariaDB(dir string) error {
	if err := InstallPackages("mariadb-server-core", "mariadb-client"); err != nil {
		return err
	}
	return Unpack(dir, "mariadb-server", "galera-4")
}

// Unpack puts the files of Debian's packages into a folder, and installs nothing.
func Unpack(dir string, packages ...string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	const script = `apt-get download "$@"; for deb in *.deb; do dpkg -x "$deb" .; rm "$deb"; done`
	return Run(dir, "sh", append([]string{"-ec", script, "unpack"}, packages...)...)
}

// InstallPackages installs those of Debian's packages that are missing.
func InstallPackages(packages ...string) error {
	list := strings.Join(packages, " ")
	if _, err := exec.LookPath("apt-get"); err != nil {
		return errors.New("the lab takes " + list + " from Debian, and this machine has no apt-get; use Debian or Ubuntu, or a container of one")
	}
	states, _ := exec.Command("dpkg-query", append([]string{"--show", "--showformat=${db:Status-Status} "}, packages...)...).Output()
	if string(states) == strings.Repeat("installed ", len(packages)) {
		return nil
	}
	if os.Geteuid() != 0 {
		return errors.New("installing packages needs root: run sudo apt-get install --no-install-recommends " + list)
	}
	// Tests that run side by side take turns, because a second apt-get fails at once.
	script := "apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends " + list
	return Run("", "flock", filepath.Join(os.TempDir(), "locktop-lab-apt.lock"), "sh", "-c", script)
}

// Run runs a program to its end, in a folder.
func Run(dir, program string, args ...string) error {
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", filepath.Base(program), err, out)
	}
	return nil
}
