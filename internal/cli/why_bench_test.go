package cli

import (
	"fmt"
	"io"
	"strings"
	"testing"
)

// statusOf has so many waiters for one row, and its holder.
func statusOf(waiters int) string {
	var status strings.Builder
	status.WriteString("2026-01-05 14:02:11 0x7f INNODB MONITOR OUTPUT\nTrx id counter 99999\nLIST OF TRANSACTIONS FOR EACH SESSION:\n")
	for id := 100; id < 100+waiters; id++ {
		fmt.Fprintf(&status, "---TRANSACTION 9%[1]d, ACTIVE 7 sec starting index read\nLOCK WAIT 2 lock struct(s), heap size 1136, 1 row lock(s)\n"+
			"MySQL thread id %[1]d, OS thread handle 1, query id %[1]d localhost app updating\nUPDATE stock SET qty = qty - 1 WHERE id = 1\n"+
			"------- TRX HAS BEEN WAITING 7 SEC FOR THIS LOCK TO BE GRANTED:\n"+
			"RECORD LOCKS space id 41 page no 3 n bits 80 index PRIMARY of table `shop`.`stock` trx id 9%[1]d lock_mode X locks rec but not gap waiting\n"+
			"Record lock, heap no 2 PHYSICAL RECORD: n_fields 4; compact format; info bits 0\n 0: len 4; hex 80000001; asc     ;;\n\n------------------\n", id)
	}
	return status.String() + "---TRANSACTION 900, ACTIVE 40 sec\n2 lock struct(s), heap size 1136, 1 row lock(s), undo log entries 1\n" +
		"MySQL thread id 8, OS thread handle 1, query id 4 localhost app\n--------\nFILE I/O\n"
}

func BenchmarkWhy(b *testing.B) {
	for _, waiters := range []int{1000, 5000, 20_000} {
		b.Run(fmt.Sprint(waiters), func(b *testing.B) {
			for status := statusOf(waiters); b.Loop(); {
				if code := Run(b.Context(), []string{"--no-defaults", "why", "-"}, strings.NewReader(status), io.Discard, io.Discard); code != 0 {
					b.Fatal(code)
				}
			}
		})
	}
}
