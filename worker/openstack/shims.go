package openstack

import (
	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/worker"
)

func onReload(*worker.Worker, func(plugin.Settings)) {}
func reload(*worker.Worker) error                    { return nil }
