package filters

import "github.com/novasched/novasched/state"

var exactRAMFilter = Filter{Name: "ExactRamFilter", New: exactly(state.MemoryMB)}
