package model

import (
	"encoding/json"
	"errors"
	"reflect"
)

// Reason is something that locktop has to say: a code and its arguments. Only the present package has its words.
// Its zero value says nothing.
type Reason struct {
	Code Code  `json:"code"`
	Args *Args `json:"args,omitempty"`
}

// Code names a reason. The reason package has them all.
type Code string

// Args are the parts of a reason that come from the incident.
type Args struct {
	Connection string `json:"connection,omitempty"`
	Table      string `json:"table,omitempty"`
	Column     string `json:"column,omitempty"`
	Verb       string `json:"verb,omitempty"`
	// Name is that of anything else, and Other a second connection, table or name.
	Name  string   `json:"name,omitempty"`
	Other string   `json:"other,omitempty"`
	List  []string `json:"list,omitempty"`
	Lock  Lock     `json:"lock,omitzero"`
	Count int64    `json:"count,omitempty"`
	Total int64    `json:"total,omitempty"`
	Time  Interval `json:"time,omitzero"`
	// Said is text that needs no wording: a server's error, or a statement to copy.
	Said  string   `json:"said,omitempty"`
	Parts []Reason `json:"parts,omitempty"`
}

// Quoted is the code of a reason that is only its Said.
const Quoted Code = "quoted"

// Quote makes a reason of such text.
func Quote(text string) Reason {
	if text == "" {
		return Reason{}
	}
	return Reason{Quoted, &Args{Said: text}}
}

// With gives a reason its arguments.
func (r Reason) With(args Args) Reason { return Reason{r.Code, &args} }

// Of gives a reason others as its parts.
func (r Reason) Of(parts ...Reason) Reason { return r.With(Args{Parts: parts}) }

// Is compares the codes.
func (r Reason) Is(other Reason) bool { return r.Code == other.Code }

// Same compares the arguments too.
func (r Reason) Same(other Reason) bool { return r.Is(other) && reflect.DeepEqual(r.Args, other.Args) }

// IsZero is true of no reason.
func (r Reason) IsZero() bool { return r.Code == "" }

// Err carries a reason to ReasonOf. It is nil for no reason.
func (r Reason) Err() error {
	if r.IsZero() {
		return nil
	}
	return reasonError{r}
}

type reasonError struct{ reason Reason }

func (e reasonError) Error() string { return string(e.reason.Code) }

// ReasonOf is the one that an error carries, or else the error's own text.
func ReasonOf(err error) Reason {
	if carried, is := errors.AsType[reasonError](err); is {
		return carried.reason
	}
	return Quote(err.Error())
}

type plainReason Reason

// MarshalJSON writes quoted text as a string.
func (r Reason) MarshalJSON() ([]byte, error) {
	if r.Code == Quoted {
		return json.Marshal(r.Args.Said)
	}
	return json.Marshal(plainReason(r))
}

// UnmarshalJSON reads either form.
func (r *Reason) UnmarshalJSON(text []byte) (err error) {
	var said string
	if text[0] == '"' {
		err = json.Unmarshal(text, &said)
	} else if err = json.Unmarshal(text, (*plainReason)(r)); r.Code != Quoted {
		return err
	}
	*r = Quote(said)
	return err
}
