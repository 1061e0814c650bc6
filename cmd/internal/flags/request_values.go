package flags

import (
	"github.com/novasched/novasched/worker/view"
)

// Pairs is a repeatable flag of the form key=value. Unlike pflag's own, it leaves commas and quotes alone.
type Pairs struct{ view.KeyValues }

func (*Pairs) String() string { return "" }

// Type implements pflag.Value.
func (*Pairs) Type() string { return "key=value" }

// formField is a flag that fills in the field of the same name in a request's form.
type formField struct {
	form *view.RequestForm
	name string
	// kind is the name of the value's type, as pflag spells it.
	kind string
}

func (f formField) Set(text string) error { return f.form.Set(f.name, text) }

func (f formField) String() string { return f.form.Last(f.name) }

func (f formField) Type() string { return f.kind }
