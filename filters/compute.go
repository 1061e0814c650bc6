package filters

import (
	"fmt"
	"time"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state"
)

var computeFilter = Filter{
	Name: "ComputeFilter",
	Once: true,
	New: func(s plugin.Settings) (Prepare, error) {
		downTime := s.DownTime()
		return always(Check{
			Reads:  ReadsIdentity,
			Passes: func(h *state.HostState) bool { return !h.Service().Disabled && h.Up(downTime) },
			Reason: func(h *state.HostState) string { return whyOutOfService(h, downTime) },
		}), nil
	},
}

func whyOutOfService(h *state.HostState, downTime time.Duration) string {
	age, heard := h.SinceHeartbeat()
	switch service := h.Service(); {
	case service.Disabled && service.DisabledReason != "":
		return fmt.Sprintf("is disabled: %.255s", service.DisabledReason)
	case service.Disabled:
		return "is disabled"
	case service.ForcedDown:
		return "is forced down"
	case !heard:
		return "is down: it has sent no heartbeat"
	default:
		// Rounded up, so that the age never reads as within the limit.
		return fmt.Sprintf("is down: its last heartbeat is %d s old, and service_down_time is %d",
			int64((age+time.Second-1)/time.Second), int64(downTime/time.Second))
	}
}
