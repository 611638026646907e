//go:build unix

package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"locktop/internal/lab"
)

// makeFixtures saves real deadlock reports as people get them: from the mysql
// client in its three formats, and from the error log.
func makeFixtures() error {
	for _, version := range lab.Versions {
		if err := saveReports(version); err != nil {
			return err
		}
	}
	return nil
}

func saveReports(version string) error {
	options := []string{"--innodb-print-all-deadlocks"}
	if version == "8.4" || version == "9" { // 8.0 keeps the default, which drops the headings
		options = append(options, "--log-error-verbosity=3")
	}
	server, err := lab.Start(version, options...)
	if err != nil {
		return err
	}
	defer server.Stop()
	startup, _ := os.ReadFile(server.ErrorLog())
	save := func(name string, text []byte) error {
		return os.WriteFile(filepath.Join("internal", "innodb", "testdata", version+"-"+name), text, 0o644)
	}
	formats := map[string]string{"three": "--vertical", "chinese": "--batch", "gap": "--table"}
	for _, deadlock := range lab.Deadlocks {
		if slices.Contains(deadlock.Without, version) {
			continue
		}
		stage := server.NewStage()
		deadlock.Play(stage)
		if err = stage.Close(); err != nil {
			return err
		}
		if format := formats[deadlock.Name]; format != "" {
			text, err := exec.Command(lab.Program("8.4", "mysql"), "--no-defaults", "-uroot", "-S", server.Socket(),
				"--default-character-set=utf8mb4", format, "-e", "SHOW ENGINE INNODB STATUS").Output()
			if err = errors.Join(err, save(deadlock.Name+"."+strings.TrimPrefix(format, "--"), text)); err != nil {
				return err
			}
		}
	}
	log, err := os.ReadFile(server.ErrorLog())
	return errors.Join(err, save("error.log", log[len(startup):]))
}
