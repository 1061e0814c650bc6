package main

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"time"
)

// sample is a process's resident memory, and the most that it has ever been.
type sample struct {
	at         time.Time
	mb, peakMB float64
}

type samples []sample

var residentKB = regexp.MustCompile(`VmHWM:\s*(\d+) kB\s*VmRSS:\s*(\d+) kB`)

// watchMemory samples a process until the function that it returns is called.
func watchMemory(pid int) func() samples {
	var taken samples
	take := func() {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // the process may have ended
		if found := residentKB.FindSubmatch(status); found != nil {
			peak, _ := strconv.ParseFloat(string(found[1]), 64)
			now, _ := strconv.ParseFloat(string(found[2]), 64)
			taken = append(taken, sample{time.Now(), now / 1024, peak / 1024})
		}
	}
	stop := make(chan struct{})
	go func() {
		for {
			select {
			case <-stop:
				return
			case <-time.After(100 * time.Millisecond):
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
			if within = append(within, one.mb); one.at.After(to) {
				break
			}
		}
	}
	slices.Sort(within)
	return within[len(within)/2]
}
