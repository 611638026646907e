package main

import (
	"errors"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"
)

type (
	customer  struct{ ID int }
	inventory struct{ ID, Qty int }
	basket    struct{ ID, CustomerID int }
	entry     struct {
		ID, BasketID int
		Note         string
	}
)

func checkout(db *gorm.DB, customerID int) error {
	var t *truth
	err := db.Transaction(func(tx *gorm.DB) error {
		order := basket{CustomerID: customerID}
		err := errors.Join(tx.First(&customer{}, customerID).Error, tx.Create(&order).Error)
		for range 8 {
			err = errors.Join(err, tx.Transaction(func(tx *gorm.DB) error {
				return tx.Create(&entry{BasketID: order.ID, Note: "for O'Brien"}).Error
			}))
		}
		var item inventory
		t = ask()
		err = errors.Join(err, tx.Clauses(clause.Locking{Strength: "UPDATE"}).First(&item, 1).Error)
		t.grant()
		err = errors.Join(err, tx.Model(&item).Update("qty", item.Qty-1).Error)
		err = errors.Join(err, tx.Create(&entry{BasketID: order.ID, Note: "postage"}).Error)
		t.pause()
		return err
	})
	if err == nil {
		t.release()
	}
	return err
}
