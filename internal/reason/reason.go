// Package reason has a code for each thing that locktop can say of a server. The present package has their words.
package reason

import "locktop/model"

var all []model.Code

func define(code model.Code) model.Reason {
	all = append(all, code)
	return model.Reason{Code: code}
}

// All lists the codes.
func All() []model.Code { return all }
