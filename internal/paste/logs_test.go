package paste

import (
	"fmt"
	"reflect"
	"testing"
	"time"
)

func TestEachErrorHasItsOwnStatementAndTime(t *testing.T) {
	const timeout = "Lock wait timeout exceeded; try restarting transaction"
	for log, want := range map[string][]string{
		`[E] Could not run "UPDATE a SET n = 1": ` + timeout + "\n" + `[E] Could not run "UPDATE a SET n = 2": ` + timeout: {
			"1205 UPDATE a SET n = 1", "1205 UPDATE a SET n = 2",
		},
		`level=error sql="/* pay */ UPDATE a SET n = 1" err="` + timeout + `"`:                             {"1205 UPDATE a SET n = 1"},
		"OperationalError: (1205, '" + timeout + "')\n[SQL: SELECT a.id \nFROM a \nWHERE a.id = %s]\nmore": {"1205 SELECT a.id  FROM a  WHERE a.id = %s"},
		"OperationalError: (1205, '" + timeout + "')\n[SQL: UPDATE a JOIN b SET s = ':)' WHERE id IN (SELECT id FROM b)]": {
			"1205 UPDATE a JOIN b SET s = ':)' WHERE id IN (SELECT id FROM b)",
		},
		"OperationalError: (1205, '" + timeout + "')\nERROR:root:next\nTraceback (most recent call last):\n    run(\"DELETE FROM b\")": {"1205 "},
		"Sat Jan 2 12:22:43 UTC 2027\tweb1\twiki\tError 1205: " + timeout:                                                              {"1205  2027-01-02 12:22:43"},
		"[Nest] 71  - 12/27/2026, 2:18:19 PM   ERROR [ExceptionsHandler] " + timeout:                                                   {"1205  2026-12-27 14:18:19"},
		"[Nest] 71  - 01/02/2027, 12:18:19 AM   ERROR " + timeout:                                                                      {"1205  2027-01-02 00:18:19"},
		`{"message":"` + timeout + `","datetime":"2027-01-02T12:22:43.100000+01:00"}`:                                                  {"1205  2027-01-02 11:22:43"},
		"PrismaClientKnownRequestError: Transaction failed due to a write conflict or a deadlock.":                                     {"1213 "},
		"MySqlException (0x80004005): The Command Timeout expired before the operation completed.":                                     {"1317 "},
		"Error 9007 (HY000): Write conflict, txnStartTS=4, conflictStartTS=5":                                                          {"9007 "},
		"ERROR 1020 (HY000): Record has changed since last read in table 'stock'":                                                      {"1020 "},
	} {
		var got []string
		for _, e := range read(t, log).Errors {
			text := fmt.Sprint(e.Code, " ", e.Statement)
			if !e.Stamp.Time.IsZero() {
				text += e.Stamp.Time.Format(" " + time.DateTime)
			}
			got = append(got, text)
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %q, want %q", log, got, want)
		}
	}
}

func TestCSVReadsAsATableDoes(t *testing.T) {
	want := rowsOf(read(t, "Id\tCommand\tTime\tState\tInfo\n7\tQuery\t5120\tupdating\tUPDATE a SET s = \"x,y\"\\nWHERE id = 1\n8\tSleep\t9\t\tNULL\n"))
	for _, text := range []string{
		"Id,Command,Time,State,Info\n7,Query,5120,updating,\"UPDATE a SET s = \"\"x,y\"\"\nWHERE id = 1\"\n8,Sleep,9,,NULL\n",
		"\ufeff\"Id\";\"Command\";\"Time\";\"State\";\"Info\"\r\n7;Query;\"5,120\";updating;\"UPDATE a SET s = \"\"x,y\"\"\r\nWHERE id = 1\"\r\n8;Sleep;9;;\r\n",
		"# Id, Command, Time, State, Info\n7,Query,5120,updating,\"UPDATE a SET s = \\\"x,y\\\"\nWHERE id = 1\"\n8,Sleep,9,,[NULL]```\n",
	} {
		if got := rowsOf(read(t, text)); len(want) == 0 || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %q, want %q", text, got, want)
		}
	}
}

func TestABlankedColumnIsALoss(t *testing.T) {
	for text, lost := range map[string]bool{
		"Id,Command,Time,State,Info\n7,Query,3,,ALTER TABLE t FORCE\n":              true,
		"Id,Command,Time,State,Info\n7,Sleep,3,,\n":                                 false,
		"trx_id,trx_state\n7,\n":                                                    true,
		"requesting_engine_transaction_id,blocking_engine_transaction_id\n7,\n8,\n": true,
	} {
		if got := read(t, text).Loss(1); got.IsZero() == lost {
			t.Errorf("%s: %v", text, got)
		}
	}
}
