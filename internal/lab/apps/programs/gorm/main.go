// Command checkout is a shop's checkout on GORM. With KEEP set, it keeps its prepared statements.
package main

import (
	"log"
	"os"

	"gorm.io/driver/mysql"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"
	"gorm.io/gorm/schema"
)

func main() {
	db, err := gorm.Open(mysql.Open("shop@tcp(127.0.0.1:"+os.Getenv("PORT")+")/shop"), &gorm.Config{
		PrepareStmt:    os.Getenv("KEEP") != "",
		NamingStrategy: schema.NamingStrategy{SingularTable: true},
		Logger:         recorder{logger.Discard},
	})
	if err == nil {
		err = tagStatements(db)
	}
	for err == nil {
		err = checkout(db, 1)
	}
	log.Fatal(err)
}
