package filters

import "github.com/novasched/novasched/state"

var exactRamFilter = Filter{Name: "ExactRamFilter", New: exactly(state.MemoryMB)}
