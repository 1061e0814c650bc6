package filters

var allHostsFilter = Filter{Name: "AllHostsFilter", Once: true, New: withoutSettings(always(Check{}))}
