//go:build ruleguard

package layout

import "github.com/quasilyte/go-ruleguard/dsl"

// These are rules for golangci-lint, which interprets this file. It is never compiled.

// headersOnlyDeclare keeps side effects out of the place where a reader looks for a condition.
func headersOnlyDeclare(m dsl.Matcher) {
	const advice = `the header of an if or a switch may only declare; put this statement on a line of its own`

	// A statement in a body has a block as its parent, so these can only be in a header.
	m.Match(
		`$*_ = $*_`, `$_++`, `$_--`, `$_ <- $_`,
		`$_ += $_`, `$_ -= $_`, `$_ *= $_`, `$_ /= $_`, `$_ %= $_`,
		`$_ |= $_`, `$_ &= $_`, `$_ ^= $_`, `$_ &^= $_`, `$_ <<= $_`, `$_ >>= $_`,
	).
		Where(m["$$"].Node.Parent().Is("IfStmt") || m["$$"].Node.Parent().Is("SwitchStmt") || m["$$"].Node.Parent().Is("TypeSwitchStmt")).
		Report(advice)

	// A call that is a statement has no such parent, so the whole if or switch is matched.
	m.Match(
		`if $_($*_); $_ { $*_ }`,
		`if $_($*_); $_ { $*_ } else { $*_ }`,
		`if $_($*_); $_ { $*_ } else if $*_ { $*_ }`,
		`if $_($*_); $_ { $*_ } else if $*_ { $*_ } else { $*_ }`,
		`switch $_($*_); { $*_ }`,
		`switch $_($*_); $_ { $*_ }`,
	).
		Report(advice)
}

// fewAssignmentsAtOnce still allows a swap, and a call that returns several values.
func fewAssignmentsAtOnce(m dsl.Matcher) {
	m.Match(
		`$_, $_, $_, $*_ = $_, $_, $_, $*_`,
		`$_, $_, $_, $*_ := $_, $_, $_, $*_`,
	).
		Report(`this assigns three or more things at once; give each a line of its own`)
}
