package agent

import (
	"fmt"
	"slices"
)

// identities names the field by which the members of a list are matched.
var identities = map[string]string{"cells": "id", "mempages": "size_kb"}

// overlay merges maps by key and the lists in identities by member. Anything else is replaced. It changes base.
func overlay(base, over any, key string) any {
	switch over := over.(type) {
	case nil:
		return base
	case object:
		if base, ok := base.(object); ok {
			for key, value := range over {
				base[key] = overlay(base[key], value, key)
			}
			return base
		}
	case []any:
		if base, ok := base.([]any); ok && identities[key] != "" {
			return overlayMembers(base, over, identities[key])
		}
	}
	return over
}

func overlayMembers(base, over []any, identity string) []any {
	idOf := func(member any) string {
		fields, _ := member.(object)
		return fmt.Sprint(fields[identity])
	}
	for _, member := range over {
		if at := slices.IndexFunc(base, func(held any) bool { return idOf(held) == idOf(member) }); at >= 0 {
			base[at] = overlay(base[at], member, "")
		} else {
			base = append(base, member)
		}
	}
	return base
}
