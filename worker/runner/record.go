package runner

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/novasched/novasched/worker/planner"
)

// Record is what a run must remember because the fleet cannot show it. It is
// saved before every step that could not be repeated or undone without it.
type Record struct {
	// ID names the run in its claims, and in the reason with which it disables hosts.
	ID string `json:"id"`
	// Began is when the first process of the run began.
	Began time.Time `json:"began,omitzero"`
	// HostCommand is a digest of the command for which hosts count as done. The text itself may hold a password.
	HostCommand string `json:"host_command,omitempty"`
	// Wave holds the hosts that are being taken out of service now.
	Wave []WaveHost `json:"wave,omitempty"`
	// Done lists the hosts that have been emptied and are back in service.
	Done []string `json:"done,omitempty"`
	// Moves are those that may hold a claim or be under way.
	Moves []Move `json:"moves,omitempty"`
	// Moved lists the instances that have moved in this wave, once for each move. No later plan moves them again.
	Moved []string `json:"moved,omitempty"`
	// Unfinished says that the last run left something for the next one.
	Unfinished bool `json:"unfinished"`
}

// WaveHost is a host of the current wave.
type WaveHost struct {
	Name  string `json:"name"`
	Stage Stage  `json:"stage"`
	// Again says that it has had an earlier host command, and so gets another turn once it is back.
	Again bool `json:"again,omitempty"`
}

// Stage is how far a host of the wave has come.
type Stage string

// The stages, in order.
const (
	// Emptying means that the host is to be disabled, and its instances moved.
	Emptying Stage = "emptying"
	// Maintaining means that it is empty, and that its command may have been started.
	Maintaining Stage = "maintaining"
	// Returning means that its command has succeeded, and that it is to be enabled once it is up.
	Returning Stage = "returning"
	// Skipping takes the place of those two for a host that could not be emptied. It is to be enabled again.
	Skipping Stage = "skipping"
)

// Move is a planned move that the runner has taken up.
type Move struct {
	planner.Move
	// ID names this try of the move. It is also the request id of its claim.
	ID    string    `json:"move_id"`
	Began time.Time `json:"began"`
	// Deadline is when it is aborted.
	Deadline time.Time `json:"deadline"`
	// SharedStorage says that the source and the target name the same storage pool.
	SharedStorage bool `json:"shared_storage,omitempty"`
	// SharedCPUs lists, for each of the target's NUMA cells, the CPUs that are not kept for pinned guests.
	SharedCPUs map[int64][]int64 `json:"shared_cpus,omitempty"`
	// Started says that the driver may have been asked to start it.
	Started bool `json:"started,omitempty"`
	// HandedOver says that a run has stopped for the operator to make sure that the move is over.
	HandedOver bool `json:"handed_over,omitempty"`
	// Note is what the driver needs to know of the time before the move began.
	Note json.RawMessage `json:"note,omitempty"`
}

func (r Record) clone() Record {
	r.Wave = slices.Clone(r.Wave)
	r.Done = slices.Clone(r.Done)
	r.Moves = slices.Clone(r.Moves)
	r.Moved = slices.Clone(r.Moved)
	return r
}

// hostsIn lists the wave's hosts that are in a stage.
func (r *Record) hostsIn(stage Stage) (names []string) {
	for _, host := range r.Wave {
		if host.Stage == stage {
			names = append(names, host.Name)
		}
	}
	return names
}

// onlyEmptying says that no host of the wave has come further than that.
func (r *Record) onlyEmptying() bool { return len(r.hostsIn(Emptying)) == len(r.Wave) }
