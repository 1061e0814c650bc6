package config

import (
	"errors"
	"fmt"
)

type mistake struct{ error }

func (m mistake) Unwrap() error { return m.error }

// Mistakef returns an error that trying again cannot mend, because the operator must first change
// a setting or a flag. It wraps as fmt.Errorf does.
func Mistakef(format string, args ...any) error { return mistake{fmt.Errorf(format, args...)} }

// IsMistake says whether Mistakef made the error, or one that it wraps.
func IsMistake(err error) bool { return errors.As(err, new(mistake)) }
