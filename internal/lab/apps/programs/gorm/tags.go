package main

import (
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"
)

func tagStatements(db *gorm.DB) error {
	on := db.Callback()
	return errors.Join(on.Query().Before("*").Register("tag", tag), on.Create().Before("*").Register("tag", tag),
		on.Update().Before("*").Register("tag", tag), on.Delete().Before("*").Register("tag", tag))
}

func tag(db *gorm.DB) {
	file, line := "gorm.io", 0
	for depth := 1; strings.Contains(file, "gorm.io"); depth++ {
		_, file, line, _ = runtime.Caller(depth)
	}
	comment := "/*file='" + url.QueryEscape(fmt.Sprint(filepath.Base(file), ":", line)) + "'*/"
	db.Statement.Clauses["TAG"] = clause.Clause{Expression: clause.Expr{SQL: comment}}
	db.Statement.BuildClauses = append(slices.Clone(db.Statement.BuildClauses), "TAG")
}
