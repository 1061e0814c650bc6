package filters

import "github.com/novasched/novasched/state"

var exactDiskFilter = Filter{Name: "ExactDiskFilter", New: exactly(state.DiskGB)}
