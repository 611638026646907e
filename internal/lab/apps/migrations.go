package apps

import (
	"errors"
	"fmt"

	"locktop/internal/lab"
)

// Migrators are the frameworks whose migrations the lab can run.
var Migrators = []string{"Django", "Rails", "Knex"}

// MigrationsOf runs a framework's on an empty schema, and returns the DDL that it sent.
func MigrationsOf(framework string, server *lab.Server) (statements []string, err error) {
	command := map[string][]string{"Django": {python, "migrate.py"}, "Rails": {"ruby", "migrate.rb"}, "Knex": {"node", "migrate.js"}}[framework]
	django, _ := Find("django")
	rails, _ := Find("activerecord")
	if err = errors.Join(django.Install(), rails.Install(), InstallNode()); err != nil {
		return nil, err
	}
	stage := server.NewStageOf([]string{"DROP DATABASE IF EXISTS shop", "CREATE DATABASE shop"})
	stage.Do("TRUNCATE mysql.general_log", "SET GLOBAL log_output = 'TABLE', general_log = ON")
	cmd := Load{}.command(stage, "migrations", command[0], command[1])
	cmd.Env = append(cmd.Env, "NODE_PATH="+nodeModules())
	output, failure := cmd.CombinedOutput()
	if stage.Do("SET GLOBAL general_log = OFF"); errors.Join(failure, stage.Close()) != nil {
		return nil, fmt.Errorf("%s: %w: %s", framework, errors.Join(failure, stage.Err), output)
	}
	rows, err := server.DB.Query("SELECT argument FROM mysql.general_log WHERE UPPER(CONVERT(argument USING utf8mb4)) REGEXP '^(CREATE|ALTER|DROP|RENAME) '")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var statement string
		err = errors.Join(err, rows.Scan(&statement))
		statements = append(statements, statement)
	}
	return statements, errors.Join(err, rows.Err())
}
