package apply

import (
	"testing"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/publisher"
)

func TestAPlanFollowsTheCloudsReleaseUnlessOneIsNamed(t *testing.T) {
	for want, settings := range map[plugin.Release]plugin.Settings{28: nil, 31: {"novasched.nova_release": {"2025.1"}}} {
		f, err := fleetOf(&publisher.Fleet{NovaRelease: 28}, fleet.Options{Settings: settings})
		if err != nil {
			t.Fatal(err)
		}
		if got := f.Settings().NovaRelease(); got != want {
			t.Errorf("with %v the release is %d, not %d", settings, got, want)
		}
	}
}
