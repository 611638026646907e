package tui

import (
	"fmt"

	"locktop/internal/present"
	"locktop/model"
)

type transactionPane struct{}

func (transactionPane) fill(s *scene, v present.View, _ bool) content {
	c := content{title: "Transactions", List: present.Transactions(s.Graph, v), orders: present.TransactionOrders, counted: true, least: 3}
	switch n := len(c.Items); {
	case n == 0:
	case len(present.Distinct(s.Snapshot, model.SectionTransactions)) > 0:
		c.title += fmt.Sprintf(" (at least %d)", n)
	default:
		c.title += fmt.Sprintf(" (%d)", n)
	}
	return c.orEmpty(s, v, "None is open.", model.SectionTransactions)
}
