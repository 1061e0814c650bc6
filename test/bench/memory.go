package main

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

// sample is a process's resident memory, the most that it has ever been, and its CPU time so far.
type sample struct {
	at         time.Time
	mb, peakMB float64
	cpu        time.Duration
}

type samples []sample

var residentKB = regexp.MustCompile(`VmHWM:\s*(\d+) kB\s*VmRSS:\s*(\d+) kB`)

// cpuTime is what a running process has used, or 0 if it has ended.
func cpuTime(pid int) time.Duration {
	times, err := (&process.Process{Pid: int32(pid)}).Times()
	if err != nil {
		return 0
	}
	return time.Duration((times.User + times.System) * float64(time.Second))
}

// watchMemory samples a process until the function that it returns is called.
func watchMemory(pid int) func() samples { return watchMemoryEvery(pid, 100*time.Millisecond) }

func watchMemoryEvery(pid int, pause time.Duration) func() samples {
	var taken samples
	take := func() {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // the process may have ended
		if found := residentKB.FindSubmatch(status); found != nil {
			peak, _ := strconv.ParseFloat(string(found[1]), 64)
			now, _ := strconv.ParseFloat(string(found[2]), 64)
			taken = append(taken, sample{time.Now(), now / 1024, peak / 1024, cpuTime(pid)})
		}
	}
	take()
	stop := make(chan struct{})
	go func() {
		for {
			select {
			case <-stop:
				return
			case <-time.After(pause):
				take()
			}
		}
	}()
	return func() samples {
		stop <- struct{}{}
		take()
		return taken
	}
}

func (s samples) peakMB() (peak float64) {
	for _, one := range s {
		peak = max(peak, one.peakMB)
	}
	return peak
}

// medianMB is of a span of time, and the first sample after it.
func (s samples) medianMB(from, to time.Time) float64 {
	var within []float64
	for _, one := range s {
		if !one.at.Before(from) {
			within = append(within, one.mb)
			if one.at.After(to) {
				break
			}
		}
	}
	return median(within)
}

// cpuAt interpolates between the samples around a time.
func (s samples) cpuAt(at time.Time) time.Duration {
	next := slices.IndexFunc(s, func(one sample) bool { return one.at.After(at) })
	switch next {
	case -1:
		return s[len(s)-1].cpu
	case 0:
		return s[0].cpu
	}
	before, after := s[next-1], s[next]
	return before.cpu + time.Duration(float64(after.cpu-before.cpu)*float64(at.Sub(before.at))/float64(after.at.Sub(before.at)))
}

// microsEach is the process's CPU time for each placement of a phase.
func (s samples) microsEach(p phase) float64 {
	return float64((s.cpuAt(p.at(1)) - s.cpuAt(p.at(0))).Microseconds()) / float64(p.Succeeded)
}
