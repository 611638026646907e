package apps

import (
	"errors"
	"time"

	"locktop/internal/lab"
)

// Log is one worker's statements. Locking is the one that took the lock, as the application saw it.
type Log struct {
	App, Locking string
	Statements   []string
}

// Sent is what one worker sends, from connecting until its first pause, by the server's general log.
func (a App) Sent(on *lab.Server) (Log, error) {
	checkout := Log{App: a.Name}
	if err := on.Exec("TRUNCATE mysql.general_log", "SET GLOBAL log_output = 'TABLE', general_log = ON"); err != nil {
		return checkout, err
	}
	running, err := a.Start(on, 1, time.Hour)
	if err != nil {
		return checkout, err
	}
	checkout.Locking = running.Checkouts()[0].Statement
	if err = errors.Join(running.Stop(), on.Exec("SET GLOBAL general_log = OFF")); err != nil {
		return checkout, err
	}
	rows, err := on.DB.Query("SELECT argument FROM mysql.general_log WHERE user_host LIKE 'shop%' AND command_type IN ('Query', 'Execute')")
	if err != nil {
		return checkout, err
	}
	defer rows.Close()
	for rows.Next() {
		var statement string
		err = errors.Join(err, rows.Scan(&statement))
		checkout.Statements = append(checkout.Statements, statement)
	}
	return checkout, errors.Join(err, rows.Err())
}
