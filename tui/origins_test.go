package tui

import (
	"fmt"
	"strings"
	"testing"

	"locktop/internal/lab/labtest"
	"locktop/internal/lab/sample"
	"locktop/model"
)

// checkout is a reading whose root took its lock with an ORM's wide, tagged statement.
func checkout(n int, route string) *model.Snapshot {
	tagged := func(sql string, line int) string {
		return fmt.Sprintf("%s /*file='shop/views.py%%3A%d',route='%s',traceparent='00-4bf92f35-00f067aa-01'*/", sql, line, route)
	}
	wide := tagged("SELECT "+strings.Repeat("`stock`.`catalogue_attribute`, ", 40)+"`stock`.`id` FROM `stock` WHERE `stock`.`id` = 1 LIMIT 21 FOR UPDATE", 42)
	s := sample.Reading(n, 3)
	root := &s.Sessions[0]
	root.Earlier = []model.Statement{
		{SQL: "BEGIN", Ago: root.Time.About() + 0.7, Seconds: 0.001},
		{SQL: model.SQL(wide), Ago: root.Time.About() + 0.69, Seconds: 0.6},
		{SQL: model.SQL(tagged("INSERT INTO `entry` (`basket_id`, `note`) VALUES (7, 'postage and packing')", 48)), Ago: root.Time.About() + 0.002, Seconds: 0.002, AfterGap: true},
	}
	root.Holds = []model.Hold{{Lock: s.Waits[0].Lock, Certainty: model.Sure, Statement: model.SQL(wide), Step: 2, Held: model.Clocked(root.Time.About() + 0.09), IdleSeconds: root.Time.About()}}
	return s
}

func TestAWideStatementAndItsOriginFit80Columns(t *testing.T) {
	d := drive(t, 80, 24, nil, checkout(0, "api/checkout/"))
	golden(t, "origin", d.keys(""))
	golden(t, "origin-details", d.keys("enter"))
	d.shows("esc K", "From        shop/views.py:42, api/checkout/", "Trace       4bf92f35", "FROM stock WHERE id = 1")
	d.shows("esc j enter", "Details of 5000") // the cursor passes over the root's second line
	labtest.Lacks(t, d.keys("esc esc m")+d.keys("enter"), "views.py", "checkout", "4bf92f35")
}

func TestTagsStayText(t *testing.T) {
	d := drive(t, 80, 24, nil, checkout(0, "%1B%5B2J%0Ahello%E2%80%AE"))
	screen := d.keys("enter")
	labtest.Contains(t, screen, "\uFFFD[2J hello\uFFFD")
}
