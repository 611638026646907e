package killing

import (
	"slices"
	"strconv"
	"strings"

	"locktop/model"
)

// Procedure is the managed server's procedure that ends the target, or "".
func Procedure(t model.Target, mode model.KillMode) string {
	if !slices.Contains([]string{"rds_kill", "az_kill"}, t.Server.KillProcedure) {
		return ""
	}
	if mode == model.KillQuery {
		return "mysql." + t.Server.KillProcedure + "_query"
	}
	return "mysql." + t.Server.KillProcedure
}

// Statement is the statement that ends the target. On TiDB, the word TIDB
// follows KILL when the target is on the node that is reached.
func Statement(t model.Target, mode model.KillMode) string {
	id, _, _ := strings.Cut(t.Session.ID, "@")
	if _, err := strconv.ParseUint(id, 10, 64); err != nil {
		id = "NULL"
	}
	if procedure := Procedure(t, mode); procedure != "" {
		return "CALL " + procedure + "(" + id + ")"
	}
	if mode == model.KillQuery {
		return "KILL QUERY " + id
	}
	return "KILL CONNECTION " + id
}
