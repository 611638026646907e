package sqltext

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestTags(t *testing.T) {
	const trace = "4bf92f3577b34da6a3ce929d0e0e4736"
	for sql, want := range map[string]string{
		"SELECT 1 /*file='shop/views.py%3A42',route='api/checkout/',traceparent='00-" + trace + "-00f067aa0ba902b7-01'*/;": "shop/views.py:42|api/checkout/|" + trace + "|2",
		"/*application:shop,line:/app/pay.rb:25:in `block in call'*/ SELECT 1":                                             "/app/pay.rb:25|||2",
		"SELECT 1 /* action:create, controller:orders, request_id:r-7 */":                                                  "|orders#create|r-7|2",
		"SELECT 1 /*action='pay',job='Bill%20Job',source_location='app%2Fa.rb%3A7%3Ain%20%60run%27'*/":                     "app/a.rb:7|Bill Job||3",
		"SELECT 1 /*controller='a%%2Fb',route='%%5Eorders/7/pay%%3Fpage%%3D2'*/":                                           "|^orders/:id/pay||2",
		"SELECT 1 /*file='a.go',line='31',user='12'*/":                                                                     "a.go:31|||2",
		`SELECT 'O\'Brien' /*route='it\'s'*/`:                                                                              "|it's||1",
		"SELECT '/*file:a.rb:1*/' /* note: a sentence */ /* https://example.com */ /*+ hint:a */":                          "|||0",
		"SELECT 1 /*file='a.py:1',dsn='mysql%3A%2F%2Fme%3Ahunter2%40db'*/":                                                 "a.py:1|||1",
		"SELECT 1 /*file='a.py:1',rou":                                                                                     "|||0",
	} {
		tags := Parse(sql, false).Tags
		lasting := tags.Lasting()
		if got := fmt.Sprintf("%s|%s|%s|%d", lasting.File(), lasting.Handler(), tags.Trace(), len(lasting)); got != want {
			t.Errorf("%s gives %s, not %s: %q", sql, got, want, tags)
		}
	}
}

func TestAbridged(t *testing.T) {
	for sql, want := range map[string]string{
		"SELECT `t`.`a`, `t`.`b` FROM `t` WHERE `t`.`id` = 1 LIMIT 21 FOR UPDATE /*file='a'*/":                "SELECT … FROM t WHERE id=1 FOR UPDATE",
		"select a, b from t inner join u on u.id = t.u where x in (1, 2, 3, 4, 5) order by a for update of t": "select … from t inner join u where x in (…) for update of t",
		"UPDATE `t` SET `a` = 1, `b` = (SELECT 1 FROM u WHERE z) WHERE `id` = 'a `b`.c'":                      "UPDATE t … WHERE id='a `b`.c'",
		"INSERT INTO `t` (`a`, `b`) VALUES (1, 2), (3, 4) ON DUPLICATE KEY UPDATE a = 1, b = 2":               "INSERT INTO t (…) ON DUPLICATE KEY UPDATE …",
		"SELECT GET_LOCK('a', 1)":             "SELECT GET_LOCK('a',1)",
		"DELETE FROM `a b` WHERE `limit` > 1": "DELETE FROM `a b` WHERE limit>1",
	} {
		var forms []string
		for body, clause := range Parse(sql, false).Abridged() {
			forms = append(forms, strings.TrimSpace(body+" "+clause))
		}
		if !slices.Contains(forms, want) {
			t.Errorf("%s is never %s:\n%s", sql, want, strings.Join(forms, "\n"))
		}
	}
}

func FuzzTagsAndAbridging(f *testing.F) {
	f.Add("/*a:b,line:c.rb:1*/ SELECT a.b, `c` FROM t JOIN u ON x WHERE y IN (1,2,3,4,5) LIMIT 1 FOR UPDATE /*route='a%2F1',x='*%2F'*/", false)
	f.Add("INSERT INTO t (a, b) VALUES (1, 2) ON DUPLICATE KEY UPDATE a = ...", true)
	f.Fuzz(func(t *testing.T, sql string, cut bool) {
		st := parse(sql, cut)
		for body, clause := range st.Abridged() {
			if strings.Contains(body+clause, "\n") {
				t.Fatalf("%q is abridged to two lines", sql)
			}
		}
		// A sample keeps its tags as a comment, from which they must come back, and nothing else.
		again := parse(st.Tags.Comment()+" SELECT 1", false)
		if again.Shape != "SELECT ?" || slices.ContainsFunc(again.Tags, func(tag Tag) bool { return !slices.Contains(st.Tags, tag) }) {
			t.Fatalf("%q has the tags %q, which come back as %q", sql, st.Tags, again.Tags)
		}
	})
}

func TestPasswordsInTags(t *testing.T) {
	for comment, isKept := range map[string]bool{
		"db='mysql%3A%2F%2Fu%3Ahunter2%40h%2Fd'": false, "route='login%3Fuser%3Dbob%26password%3Dhunter2'": false, "password='hunter2'": false,
		"job:a,url:mysql%3A%2F%2Fu%3Ahunter2%40h": false, "see mysql%3A%2F%2Fu%3Ahunter2%40h": false, "line:a.rb:1,pwd:hunter2": false,
		"file='a.py%3A1',route='account/change_password'": true, "controller:passwords,action:create": true,
	} {
		if sql := "SELECT 1 /*" + comment + "*/"; (HidePasswords(sql) == sql) != isKept {
			t.Errorf("%s becomes %s", sql, HidePasswords(sql))
		}
	}
}
