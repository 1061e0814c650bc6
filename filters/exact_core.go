package filters

import "github.com/novasched/novasched/state"

var exactCoreFilter = Filter{Name: "ExactCoreFilter", New: exactly(state.VCPU)}
