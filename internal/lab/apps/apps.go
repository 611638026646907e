// Package apps runs real applications on the lab's servers, and scores what locktop says against what they report.
package apps

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"locktop/internal/lab"
)

// App is a checkout on one library.
type App struct {
	Name, About string

	folder   string
	command  []string
	settings []string
	// alone is set for one worker that never has to wait, behind which other clients do.
	alone bool
	// packages are Debian's.
	packages []string
}

// Debian's libraries are for its own Python, whichever comes first on the PATH.
const python = "/usr/bin/python3"

// All lists the applications.
var All = append(libraries, libraries[0].lone(), libraries[1].lone())

func (a App) lone() App {
	a.About = "the " + a.Name + " checkout in one worker, which never waits, with restocking clients behind it"
	a.Name, a.alone = a.Name+"-alone", true
	return a
}

var libraries = []App{
	{
		Name: "django", About: "a wide SELECT … FOR UPDATE early among 22 statements, savepoints, autocommit=0, trailing tags",
		folder: "django", command: []string{python, "main.py"}, packages: []string{"python3-django", "python3-mysqldb"},
	},
	{
		Name: "activerecord", About: "two locking reads of one shape late among 23 statements, savepoints, leading tags by marginalia",
		folder: "activerecord", command: []string{"ruby", "main.rb"}, packages: []string{"ruby-activerecord", "ruby-mysql2", "ruby-marginalia", "ruby-railties"},
	},
	{
		Name: "laravel", About: "a plain read and then an UPDATE among 22 statements, each prepared and closed, trailing tags",
		folder: "laravel", command: []string{"php", "main.php"}, packages: []string{"php-cli", "php-mysql", "php-illuminate-database", "php-illuminate-events"},
	},
	{
		Name: "gorm", About: "a locking read late among 22 statements, each prepared and closed, trailing tags",
		folder: "gorm", command: []string{gormProgram()},
	},
	{
		Name: "gorm-kept", About: "the same, with prepared statements that are kept",
		folder: "gorm", command: []string{gormProgram()}, settings: []string{"KEEP=1"},
	},
	{
		Name: "sqlalchemy", About: "a wide SELECT … FOR UPDATE late among 57 statements, autocommit=0 and no BEGIN, no tags",
		folder: "sqlalchemy", command: []string{python, "main.py"}, packages: []string{"python3-sqlalchemy", "python3-pymysql"},
	},
}

// Tested are those that the tests run: Django and GORM, or all of them in the full matrix.
func Tested() []App {
	return slices.DeleteFunc(slices.Clone(All), func(a App) bool {
		return (a.folder != "django" && a.folder != "gorm" || a.alone) && os.Getenv(lab.FullMatrix) == ""
	})
}

// PausingAfter is the Django checkout once it has been mended: it calls its payment provider once it has committed.
func PausingAfter(pause time.Duration) App {
	mended := libraries[0]
	mended.settings = []string{fmt.Sprint("PAUSE_AFTER=", pause.Seconds())}
	return mended
}

// Libraries lists each program once.
func Libraries() []App { return libraries }

// Find returns the application with a name.
func Find(name string) (App, bool) {
	at := slices.IndexFunc(All, func(a App) bool { return a.Name == name })
	if at < 0 {
		return App{}, false
	}
	return All[at], true
}

func gormProgram() string { return filepath.Join(lab.Home(), "gorm-checkout") }

// programs is in the clone, from which the lab always runs.
func programs() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "programs")
}

// Install fetches the application's libraries, unless they are there already.
func (a App) Install() error {
	if a.packages != nil {
		return lab.InstallPackages(a.packages...)
	}
	if err := os.MkdirAll(lab.Home(), 0o755); err != nil {
		return err
	}
	build := exec.Command("go", "build", "-o", gormProgram(), ".")
	build.Dir = filepath.Join(programs(), a.folder)
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building the %s application: %w\n%s", a.Name, err, out)
	}
	return nil
}

var emptyShop = []string{"DROP DATABASE IF EXISTS shop", "CREATE DATABASE shop", "CREATE USER IF NOT EXISTS shop", "GRANT ALL ON shop.* TO shop"}

// schema has a table whose column list alone is longer than the servers keep of a statement.
func schema() []string {
	var wide strings.Builder
	for n := range 40 {
		fmt.Fprintf(&wide, ", catalogue_attribute_%02d VARCHAR(20) NOT NULL DEFAULT ''", n)
	}
	return append(slices.Clone(emptyShop),
		"CREATE TABLE shop.customer (id INT PRIMARY KEY, name VARCHAR(40) NOT NULL)", "INSERT INTO shop.customer VALUES (1, 'first')",
		"CREATE TABLE shop.inventory (id INT PRIMARY KEY, qty INT NOT NULL"+wide.String()+")",
		"INSERT INTO shop.inventory (id, qty) VALUES (1, 1000000), (2, 9), (3, 9), (4, 9), (5, 9), (6, 9), (7, 9), (8, 9), (9, 9)",
		"CREATE TABLE shop.basket (id INT AUTO_INCREMENT PRIMARY KEY, customer_id INT NOT NULL, FOREIGN KEY (customer_id) REFERENCES shop.customer (id))",
		`CREATE TABLE shop.entry (id INT AUTO_INCREMENT PRIMARY KEY, basket_id INT NOT NULL, note VARCHAR(40) NOT NULL,
			FOREIGN KEY (basket_id) REFERENCES shop.basket (id))`,
	)
}
