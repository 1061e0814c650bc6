package importer

import (
	"strings"
	"unicode"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/importer/sheet"
)

// This file holds the words with which exports give the state of a host or an instance.

// plainWord makes "poweredOn", "Powered on" and "POWERED_ON" one word.
func plainWord(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, text)
}

var (
	isUp        = facts{"state": true}
	isDown      = facts{"state": false}
	isEnabled   = facts{"disabled": false}
	isDisabled  = facts{"disabled": true}
	isInService = facts{"state": true, "disabled": false}
)

func disabledFor(reason string) facts { return facts{"disabled": true, "disabled_reason": reason} }

// hostStates says what each word means. A host whose state its own manager does not know is not answering it.
var hostStates = map[string]facts{
	"up": isUp, "online": isUp, "poweredon": isUp, "ready": isUp,
	"active": isInService, "connected": isInService,

	"down": isDown, "offline": isDown, "poweredoff": isDown, "notready": isDown, "standby": isDown, "failed": isDown,
	"disconnected": isDown, "notresponding": isDown, "nonresponsive": isDown, "unreachable": isDown, "unknown": isDown,
	"planned": isDown, "staged": isDown, "inventory": isDown,

	"enabled": isEnabled, "disabled": isDisabled,
	"maintenance":     disabledFor("maintenance"),
	"quarantine":      disabledFor("quarantine"),
	"quarantined":     disabledFor("quarantine"),
	"draining":        disabledFor("draining"),
	"drained":         disabledFor("drained"),
	"decommissioning": disabledFor("decommissioning"),
}

// asHostState reads a word of hostStates, or a boolean, which means the word yes or the word no.
func asHostState(yes, no string) func(*sheet.Row, []string) any {
	return func(r *sheet.Row, keys []string) any {
		text := r.Text(keys...)
		if meaning, known := hostStates[plainWord(text)]; known {
			return meaning
		}
		isYes, isBoolean := sheet.Boolean(text)
		switch {
		case isYes:
			return hostStates[yes]
		case isBoolean:
			return hostStates[no]
		case text != "":
			r.Fail(r.Find(keys...), "must be %s or %s, or a like word such as online, offline or maintenance, not %s", yes, no, sheet.Describe(text))
		}
		return nil
	}
}

// asDisabling reads a boolean column that takes a host out of service for a reason.
func asDisabling(reason string) func(*sheet.Row, []string) any {
	return func(r *sheet.Row, keys []string) any {
		switch isSet := r.Flag("true", "false", keys...); {
		case isSet == nil:
			return nil
		case *isSet:
			return disabledFor(reason)
		}
		return isEnabled
	}
}

// stateFields are the fields of a host that are read as facts of their own.
var stateFields = []string{"state", "connection_state", "power_state", "status", "maintenance", "quarantine"}

// unifyStates makes state, disabled and disabled_reason of all the columns. Any one of them can take a host out of service.
func (f facts) unifyStates() {
	var meanings []facts
	for _, name := range stateFields {
		meanings = append(meanings, as[facts](f[name]))
		delete(f, name)
	}
	for _, meaning := range meanings {
		f.fill(meaning)
		if meaning["state"] == false {
			f["state"] = false
		}
		if meaning["disabled"] == true {
			f["disabled"] = true
		}
	}
}

// instanceStates has the statuses and vm_states of Nova, and the power states of other platforms.
var instanceStates = map[messages.InstanceState]string{
	messages.StateRunning:   "running active on poweredon up online started idle",
	messages.StatePaused:    "paused",
	messages.StateStopped:   "stopped shutoff shutdown off poweredoff down offline halted admindown",
	messages.StateSuspended: "suspended saved pmsuspended hibernated",
	messages.StateError:     "error crashed failed",
	messages.StateBusy: `busy build building rebuild reboot hardreboot password migrating resize resized verifyresize revertresize
		rescue rescued shelved softdelete softdeleted starting stopping saving decommissioning`,
}

var instanceStateOf = func() map[string]messages.InstanceState {
	states := map[string]messages.InstanceState{}
	for state, words := range instanceStates {
		for word := range strings.FieldsSeq(words) {
			states[word] = state
		}
	}
	return states
}()

// novaState is empty if the row does not say. Nova's status hides most tasks, so the task is read too.
func novaState(r *sheet.Row) messages.InstanceState {
	if r.Text("osextststaskstate", "taskstate") != "" {
		return messages.StateBusy
	}
	if state, known := instanceStateOf[plainWord(r.Text("status"))]; known {
		return state
	}
	return instanceStateOf[plainWord(r.Text("osextstsvmstate"))]
}
