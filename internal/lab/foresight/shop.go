package foresight

import (
	"fmt"
	"time"

	"locktop/internal/lab"
)

var shopTables = []string{
	"CREATE TABLE stock (sku INT PRIMARY KEY, qty INT NOT NULL)",
	"CREATE TABLE orders (id INT AUTO_INCREMENT PRIMARY KEY, token CHAR(8) NOT NULL, state VARCHAR(8) NOT NULL)",
	"CREATE TABLE account (id INT PRIMARY KEY)", "ALTER TABLE account ADD balance INT NOT NULL",
	"INSERT INTO stock VALUES (1, 90), (2, 90), (3, 90)", "INSERT INTO account VALUES (1, 500), (2, 500)",
}

// ShopTests is a small test run, from one client, that makes its own tables. It has three bugs: a checkout takes its items
// in the cart's order, a webhook finds its order by a column with no index, and a payment calls a service while it holds a row.
func ShopTests(stage *lab.Stage, payment time.Duration) {
	stage.Do("DROP DATABASE IF EXISTS shop", "CREATE DATABASE shop")
	client := stage.Connect("app", shopTables...)
	at := func(file string, line int, format string, args ...any) string {
		return fmt.Sprintf(format, args...) + fmt.Sprintf(" /*file='shop%%2F%s.py%%3A%d'*/", file, line)
	}
	for n, cart := range [][]int{{1, 2}, {3}, {2, 1}, {1, 3}} {
		client.Run("BEGIN")
		for _, sku := range cart {
			client.Run(at("checkout", 31, "UPDATE stock SET qty = qty - 1 WHERE sku = %d", sku))
		}
		client.Run(at("checkout", 34, "INSERT INTO orders (token, state) VALUES ('t%d', 'new')", n), "COMMIT")
		client.Run("BEGIN", at("pay", 12, "SELECT balance FROM account WHERE id = %d FOR UPDATE", 1+n%2))
		time.Sleep(payment)
		client.Run(at("pay", 15, "UPDATE account SET balance = balance - 9 WHERE id = %d", 1+n%2), "COMMIT")
		client.Run(at("webhooks", 8, "UPDATE orders SET state = 'paid' WHERE token = 't%d'", n))
	}
	client.Leave()
}
