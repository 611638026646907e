package tidb

import (
	"context"
	"encoding/json"

	"locktop/internal/doctor"
	"locktop/internal/link"
	"locktop/internal/reason"
	"locktop/model"
)

// Doctor has a check for each part of a reading, which fails where a poll has something to admit.
func (c *cluster) Doctor(ctx context.Context) (checks []doctor.Check, err error) {
	snapshot, err := c.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	for _, section := range []model.Section{
		model.SectionServer, model.SectionWaits, model.SectionTransactions, model.SectionMetadata, model.SectionCounters, model.SectionDeadlocks,
	} {
		check := doctor.Check{Name: string(section), OK: true}
		for _, n := range snapshot.Notices {
			if n.Section == section && check.OK {
				check = doctor.Check{Name: string(section), Hides: n.Problem, Fix: n.Fix}
			}
		}
		checks = append(checks, check)
	}
	err = c.Link.Use(ctx, link.Poll, func(ctx context.Context, conn *link.Conn) error {
		checks = append(checks, checkSettings(ctx, conn)...)
		return nil
	})
	return checks, err
}

// checkSettings leaves out what the cluster will not say, as on TiDB Cloud.
func checkSettings(ctx context.Context, conn *link.Conn) (checks []doctor.Check) {
	_ = conn.Each(ctx, "SELECT @@GLOBAL.tidb_enable_stmt_summary AS enabled", func(row link.Row) {
		checks = append(checks, doctor.Check{
			Name: "statement-summary", OK: row.Text("enabled") == "1" || row.Text("enabled") == "ON",
			Hides: reason.SummariesHide, Fix: model.Quote("SET GLOBAL tidb_enable_stmt_summary = ON;"),
		})
	})
	_ = conn.Each(ctx, "SELECT @@tidb_config AS config", func(row link.Row) {
		var config struct {
			GlobalKill *bool `json:"enable-global-kill"`
		}
		if json.Unmarshal([]byte(row.Text("config")), &config) == nil && config.GlobalKill != nil {
			checks = append(checks, doctor.Check{
				Name: "global-kill", OK: *config.GlobalKill,
				Hides: reason.GlobalKillHides, Fix: model.Quote("enable-global-kill = true"), Restart: true,
			})
		}
	})
	return checks
}
