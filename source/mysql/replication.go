package mysql

import (
	"cmp"
	"context"
	"errors"
	"net"
	"strconv"

	"locktop/internal/link"
	"locktop/model"
	"locktop/source/internal/fact"
	"locktop/source/mysql/internal/facts"
)

func (r reader) replicaStatus() {
	statement := "SHOW SLAVE STATUS"
	switch {
	case r.isMariaDB():
		statement = "SHOW ALL SLAVES STATUS"
	case r.conn.AtLeast(8, 0, 22):
		statement = "SHOW REPLICA STATUS"
	}
	fill(r, &r.facts.ReplicaStatus, fact.All, func(row link.Row) facts.Channel {
		channel := facts.Channel{Name: row.Text("channel_name") + row.Text("connection_name")}
		channel.Errno = cmp.Or(row.Int("last_sql_errno"), row.Int("last_io_errno"))
		if lag, err := strconv.ParseFloat(row.Text("seconds_behind_source")+row.Text("seconds_behind_master"), 64); err == nil {
			channel.Lag = &lag
		}
		return channel
	}, statement)
}

func (r reader) appliers() {
	fill(r, &r.facts.Appliers, fact.All, func(row link.Row) facts.Applier {
		return facts.Applier{Thread: row.Text("thread_id"), Channel: row.Text("channel_name")}
	}, `SELECT thread_id, channel_name FROM performance_schema.replication_applier_status_by_worker
		UNION ALL SELECT thread_id, channel_name FROM performance_schema.replication_applier_status_by_coordinator`)
}

// Replicas lists the addresses of the replicas that have reported one, and counts those that have not.
func (s *server) Replicas(ctx context.Context) (addresses []string, unnamed int, err error) {
	err = s.Link.Use(ctx, link.Poll, func(ctx context.Context, conn *link.Conn) error {
		statement := "SHOW SLAVE HOSTS"
		if conn.Flavor == model.MySQL && conn.AtLeast(8, 0, 22) {
			statement = "SHOW REPLICAS"
		}
		err := conn.Each(ctx, statement, func(row link.Row) {
			if row.Text("host") == "" {
				unnamed++
			} else {
				addresses = append(addresses, net.JoinHostPort(row.Text("host"), row.Text("port")))
			}
		})
		if link.Denied(err) && conn.Flavor == model.MariaDB {
			return errors.New("this account may not list the replicas: " + conn.Grant("REPLICATION MASTER ADMIN ON *.*"))
		} else if link.Denied(err) {
			return errors.New("this account may not list the replicas: " + conn.Grant("REPLICATION SLAVE ON *.*"))
		}
		return err
	})
	return addresses, unnamed, err
}
