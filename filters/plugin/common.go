package plugin

import (
	"cmp"
	"math"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

var (
	serviceDownTime = Option{
		Section: "DEFAULT", Name: "service_down_time", Kind: Int, Default: "60", Check: Between(0, math.MaxInt32),
		Help: "Seconds without a heartbeat after which a host is down.",
	}
	cpuRatio  = ratioOption("cpu_allocation_ratio", "4.0")
	ramRatio  = ratioOption("ram_allocation_ratio", "1.0")
	diskRatio = ratioOption("disk_allocation_ratio", "1.0")

	defaultZone  = Option{Section: "DEFAULT", Name: "default_availability_zone", Default: "nova", Help: "The zone of hosts whose aggregates name none."}
	scheduleZone = Option{Section: "DEFAULT", Name: "default_schedule_zone", Help: "The zone of new instances whose request names none. Empty: any zone."}
)

func ratioOption(name, value string) Option {
	return Option{
		Section: "DEFAULT", Name: name, Kind: Float, Default: value, Check: Between(0, messages.MaxRatio),
		Help: "The ratio of nodes that report none. 0 means the default.",
	}
}

// CommonOptions lists the options behind DownTime, Ratios and the other methods of Settings that take no Option, which no plug-in needs to declare.
func CommonOptions() []Option {
	return []Option{serviceDownTime, cpuRatio, ramRatio, diskRatio, weightSetting, defaultZone, scheduleZone, novaRelease}
}

// DownTime is [DEFAULT] service_down_time.
func (s Settings) DownTime() time.Duration { return s.Seconds(serviceDownTime) }

// DefaultZone is [DEFAULT] default_availability_zone.
func (s Settings) DefaultZone() string { return s.String(defaultZone) }

// ScheduleZone is [DEFAULT] default_schedule_zone, or "".
func (s Settings) ScheduleZone() string { return s.String(scheduleZone) }

// Ratios are the allocation ratios of nodes that report none.
func (s Settings) Ratios() state.Ratios {
	ratio := func(o Option) float64 { return cmp.Or(s.Float(o), Settings(nil).Float(o)) }
	return state.Ratios{CPU: ratio(cpuRatio), RAM: ratio(ramRatio), Disk: ratio(diskRatio)}
}
