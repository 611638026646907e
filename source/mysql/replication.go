package mysql

import (
	"cmp"
	"context"
	"errors"
	"net"
	"regexp"
	"strconv"
	"strings"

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

// member has no role before MySQL 8.
func (r reader) member() {
	scan := func(row link.Row) string {
		if state := row.Text("member_state"); state != "ONLINE" {
			return strings.ToLower(state)
		}
		return strings.ToLower(cmp.Or(row.Text("member_role"), "member"))
	}
	fill(r, &r.facts.Member, fact.All, scan, "SELECT * FROM performance_schema.replication_group_members WHERE member_id = @@server_uuid")
}

// clusterEndpoint matches an address of Aurora's. An instance's own has its name before the same domain.
var clusterEndpoint = regexp.MustCompile(`^[^.]+\.(?:cluster-(?:ro-|custom-)?)?([^.]+\.[^.]+\.rds\.amazonaws\.com(?:\.cn)?:\d+)$`)

// peers are the other members of its group, or Aurora's readers. Neither has a replica's connection to it.
func peers(ctx context.Context, conn *link.Conn, address string) (addresses []string, unnamed int, err error) {
	switch domain := clusterEndpoint.FindStringSubmatch(address); {
	case conn.Variable("group_replication_group_name") != "":
		err = conn.Each(ctx, `SELECT member_host, member_port FROM performance_schema.replication_group_members
			WHERE member_id <> @@server_uuid AND member_port IS NOT NULL`, func(row link.Row) {
			addresses = append(addresses, net.JoinHostPort(row.Text("member_host"), row.Text("member_port")))
		})
	case conn.Managed == model.Aurora:
		err = conn.Each(ctx, "SELECT server_id FROM information_schema.replica_host_status WHERE session_id <> 'MASTER_SESSION_ID'", func(row link.Row) {
			if domain == nil { // as through a tunnel
				unnamed++
			} else {
				addresses = append(addresses, row.Text("server_id")+"."+domain[1])
			}
		})
	}
	return addresses, unnamed, err
}

// Replicas lists the addresses of the replicas that have reported one, and counts those that have not.
func (s *server) Replicas(ctx context.Context) (addresses []string, unnamed int, err error) {
	err = s.Link.Use(ctx, link.Poll, func(ctx context.Context, conn *link.Conn) (err error) {
		if addresses, unnamed, err = peers(ctx, conn, s.Link.Address); err != nil {
			return err
		}
		statement := "SHOW SLAVE HOSTS"
		if conn.Flavor == model.MySQL && conn.AtLeast(8, 0, 22) {
			statement = "SHOW REPLICAS"
		}
		err = conn.Each(ctx, statement, func(row link.Row) {
			if row.Text("host") == "" {
				unnamed++
			} else {
				addresses = append(addresses, net.JoinHostPort(row.Text("host"), row.Text("port")))
			}
		})
		switch {
		case !link.Denied(err):
			return err
		case addresses != nil: // the README's grants find a group's members
			return nil
		case conn.Flavor == model.MariaDB:
			return errors.New("this account may not list the replicas: " + conn.Grant("REPLICATION MASTER ADMIN ON *.*"))
		}
		return errors.New("this account may not list the replicas: " + conn.Grant("REPLICATION SLAVE ON *.*"))
	})
	return addresses, unnamed, err
}
