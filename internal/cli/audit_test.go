package cli

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	"locktop/internal/lab/labtest"
)

func auditRun(t *testing.T, code int, input string, args ...string) string {
	t.Helper()
	var out bytes.Buffer
	if got := Run(t.Context(), append([]string{"--no-defaults", "audit"}, args...), strings.NewReader(input), &out, &out); got != code {
		t.Errorf("%q: exit %d, want %d:\n%s", args, got, code, &out)
	}
	return out.String()
}

func TestAuditFitsABuild(t *testing.T) {
	log, schema := filepath.Join(t.TempDir(), "slow.log.gz"), "--schema="+file(t, "")
	expect(t, 0, "", "demo", "audit", "--save", log)
	first := auditRun(t, 2, "", log, schema, "--json")
	labtest.Contains(t, first, `"complete": true`, `"pattern": "opposite-order"`, `"file": "shop/checkout.py:31"`, `"new": true`, "'t0'")
	labtest.Contains(t, auditRun(t, 0, "", log, schema, "--baseline", file(t, first)), "No new risk. The baseline accepts 3.")

	withoutIdle := auditRun(t, 2, string(demoLog), "-", schema, "--json", "--max-idle=1m")
	labtest.Contains(t, auditRun(t, 2, "", log, schema, "--baseline", file(t, withoutIdle)), "1 new risk", "outside the database")
	labtest.Lacks(t, auditRun(t, 2, "", log, schema, "--json", "--redact")+auditRun(t, 2, "", log, schema, "--redact"), "'t0'", "sku = 1")

	labtest.Contains(t, auditRun(t, 3, "", log, schema, "--baseline", file(t, "{}")), "not the JSON of an audit")
	labtest.Contains(t, auditRun(t, 3, "hello", "-", schema, "--json"), `"complete": false`, "no entry of a slow log")
	const slowOnly = "# User@Host: a[a] @ web []  Id: 8\n# Query_time: 12.000000\nSET timestamp=1;\nSELECT SLEEP(12);\n"
	labtest.Contains(t, auditRun(t, 3, slowOnly, "-", schema), "Cannot tell", "long_query_time")
	expect(t, 1, "locktop audit", "why", log)
}
