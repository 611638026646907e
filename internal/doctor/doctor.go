// Package doctor has the form in which a source says what its server and account hide.
package doctor

import "locktop/model"

// Check is one thing that locktop needs in order to see. Its JSON names are those of the doctor command.
type Check struct {
	Name string
	OK   bool
	// Hides is what is not known without it, and Fix the grant, the statement or the options that would show that.
	Hides model.Reason
	Fix   model.Reason
	// Restart is set when the fix is lines for the server's option file.
	Restart bool
	// Managed is set where those go in a service's settings, which the Fix names.
	Managed bool
}
