package plancase

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
)

// Hardware says what the hosts of a Small fleet are like.
type Hardware string

// The kinds of hardware.
const (
	// Like hosts are all of one build.
	Like Hardware = "like"
	// Unlike hosts differ in memory and in CPUs.
	Unlike Hardware = "unlike"
	// NUMA hosts have two cells, and each guest is pinned within one.
	NUMA Hardware = "NUMA"
)

const (
	smallHosts     = 5
	smallInstances = 8
	// A pinned guest has this much memory for each CPU, as the cells have. So the cell with most CPUs free is the emptiest in every way.
	gbPerPinnedCPU = 2
)

// Size is CPUs and gigabytes of memory.
type Size struct{ CPUs, GB int64 }

// Small is a fleet so small that every sequence of moves can be tried. Its hosts are h0, h1 and so on, and its instances v0, v1 and so on.
type Small struct {
	hardware Hardware
	// cells holds each host's cells in turn. A host without NUMA is one cell.
	cells               []Size
	hosts, cellsPerHost int
	instances           []Size
	// apart marks the members of one anti-affinity group.
	apart [smallInstances]bool
	// Start is where the instances are.
	Start Places
}

// Places holds the cell of each instance.
type Places [smallInstances]int8

// NewSmall makes the same fleet for the same arguments.
func NewSmall(hardware Hardware, seed uint64) *Small {
	dice := rand.New(rand.NewPCG(seed, 3))
	s := &Small{hardware: hardware, hosts: smallHosts, cellsPerHost: 1}
	if hardware == NUMA {
		s.hosts = 4 // twice the cells make many more states
	}
	for range s.hosts {
		switch hardware {
		case Like:
			s.cells = append(s.cells, Size{16, 16})
		case Unlike:
			s.cells = append(s.cells, Size{8 + 8*dice.Int64N(3), 8 + 8*dice.Int64N(3)})
		case NUMA:
			s.cellsPerHost = 2
			s.cells = append(s.cells, Size{8, 8 * gbPerPinnedCPU}, Size{8, 8 * gbPerPinnedCPU})
		}
	}
	for try := 1; len(s.instances) < smallInstances; try++ {
		if try%100 == 0 {
			s.instances = nil // the hosts are too full for the rest
		}
		size := Size{2 + dice.Int64N(9), 2 + dice.Int64N(9)}
		if hardware == NUMA {
			size.CPUs = 3 + dice.Int64N(6)
			size.GB = size.CPUs * gbPerPinnedCPU
		}
		next := len(s.instances)
		s.apart[next] = dice.IntN(5) == 0
		if cell, fits := s.cellFor(s.Start, size, s.apart[next], dice.IntN(s.hosts)); fits {
			s.Start[next] = cell
			s.instances = append(s.instances, size)
		}
	}
	return s
}

func (s *Small) hostOf(cell int8) int { return int(cell) / s.cellsPerHost }

func (s *Small) free(places Places, cell int) Size {
	free := s.cells[cell]
	for i, size := range s.instances {
		if int(places[i]) == cell {
			free = Size{free.CPUs - size.CPUs, free.GB - size.GB}
		}
	}
	return free
}

// cellFor returns the cell that a host gives a guest, which is its emptiest, and says whether the guest may go there.
func (s *Small) cellFor(places Places, size Size, apart bool, host int) (int8, bool) {
	for i := range s.instances {
		if apart && s.apart[i] && s.hostOf(places[i]) == host {
			return 0, false
		}
	}
	best := host * s.cellsPerHost
	if s.cellsPerHost == 2 && s.free(places, best+1).CPUs > s.free(places, best).CPUs {
		best++
	}
	free := s.free(places, best)
	return int8(best), free.CPUs >= size.CPUs && free.GB >= size.GB
}

// Reachable lists all that moves can lead to, one after another, if no instance moves twice.
func (s *Small) Reachable() []Places {
	all := []Places{s.Start}
	seen := map[Places]bool{s.Start: true}
	for at := 0; at < len(all); at++ {
		for i, size := range s.instances {
			for host := 0; host < s.hosts && all[at][i] == s.Start[i]; host++ {
				cell, fits := s.cellFor(all[at], size, s.apart[i], host)
				next := all[at]
				next[i] = cell
				if fits && host != s.hostOf(s.Start[i]) && !seen[next] {
					seen[next] = true
					all = append(all, next)
				}
			}
		}
	}
	return all
}

// CarryOut returns where moves lead, or fails at the first that breaks a rule.
func (s *Small) CarryOut(moves []Move) (Places, error) {
	places := s.Start
	for _, m := range moves {
		var i, from, to int
		if _, err := fmt.Sscanf(m.InstanceUUID+" "+m.From.Host+" "+m.To.Host, "v%d h%d h%d", &i, &from, &to); err != nil {
			return places, err
		}
		cell, fits := s.cellFor(places, s.instances[i], s.apart[i], to)
		if !fits || s.hostOf(places[i]) != from || from == to {
			return places, fmt.Errorf("%v is not legal", m)
		}
		places[i] = cell
	}
	return places, nil
}

// Moves counts the instances that are not where they were at the start.
func (s *Small) Moves(places Places) (count int) {
	for i := range places {
		if places[i] != s.Start[i] {
			count++
		}
	}
	return count
}

// Empty says which hosts have no instance.
func (s *Small) Empty(places Places) (empty []int) {
	var used [smallHosts]bool
	for _, cell := range places {
		used[s.hostOf(cell)] = true
	}
	for host := range s.hosts {
		if !used[host] {
			empty = append(empty, host)
		}
	}
	return empty
}

// Room counts how many guests of a size would fit.
func (s *Small) Room(places Places, size Size) (count int64) {
	for cell := range s.cells {
		free := s.free(places, cell)
		count += min(free.CPUs/size.CPUs, free.GB/size.GB)
	}
	return count
}

// Imbalance is the standard deviation of RAM use plus that of vCPU use. Pinned guests use no shared vCPU.
func (s *Small) Imbalance(places Places) float64 {
	var ram, cpus [smallHosts]float64
	for i, size := range s.instances {
		host, cell := s.hostOf(places[i]), s.cells[places[i]]
		ram[host] += float64(size.GB) / float64(cell.GB*int64(s.cellsPerHost))
		if s.hardware != NUMA {
			cpus[host] += float64(size.CPUs) / float64(cell.CPUs)
		}
	}
	return deviation(ram[:s.hosts]) + deviation(cpus[:s.hosts])
}

func deviation(values []float64) float64 {
	var mean, variance float64
	for _, value := range values {
		mean += value / float64(len(values))
	}
	for _, value := range values {
		variance += (value - mean) * (value - mean) / float64(len(values))
	}
	return math.Sqrt(variance)
}

// Flavor is that of a guest of a size on this fleet, as a request has it.
func (s *Small) Flavor(size Size) map[string]any {
	flavor := object{"vcpus": size.CPUs, "memory_mb": 1024 * size.GB}
	if s.hardware == NUMA {
		flavor["extra_specs"] = object{"hw:cpu_policy": "dedicated"}
	}
	return flavor
}

// Scenario is the fleet as a file.
func (s *Small) Scenario() string {
	var text strings.Builder
	add := func(subject string, data object) {
		// Maps of numbers and text always encode.
		_ = json.NewEncoder(&text).Encode(object{"time": "2026-01-01T00:00:00Z", "subject": "nova." + subject, "data": data})
	}
	descriptions := make([]object, len(s.instances))
	for i, size := range s.instances {
		descriptions[i] = object{"instance_uuid": fmt.Sprint("v", i), "flavor": s.Flavor(size)}
		if s.apart[i] {
			descriptions[i]["instance_group"] = object{"uuid": "apart", "policy": "anti-affinity"}
		}
	}
	for host := range s.hosts {
		name := fmt.Sprint("h", host)
		add("compute.state."+name, s.report(host, descriptions))
		add("compute.heartbeat."+name, object{})
	}
	add("scheduler.describe_instances", object{"instances": descriptions})
	return text.String()
}

// report also adds to the descriptions of the host's instances the CPUs that they are pinned to.
func (s *Small) report(host int, descriptions []object) object {
	var total, used Size
	var cells []object
	ids := []string{}
	for id := range s.cellsPerHost {
		cell := host*s.cellsPerHost + id
		first := total.CPUs
		next := first
		for i, size := range s.instances {
			if int(s.Start[i]) != cell {
				continue
			}
			ids = append(ids, fmt.Sprint("v", i))
			if s.hardware == NUMA {
				descriptions[i]["numa"] = object{"cells": []object{{"id": id, "vcpus": size.CPUs, "memory_mb": 1024 * size.GB, "pinned_cpus": span(next, size.CPUs)}}}
			}
			next += size.CPUs
			used = Size{used.CPUs + size.CPUs, used.GB + size.GB}
		}
		size := s.cells[cell]
		total = Size{total.CPUs + size.CPUs, total.GB + size.GB}
		cells = append(cells, object{
			"id": id, "pcpuset": span(first, size.CPUs), "pinned_cpus": span(first, next-first),
			"memory_mb": 1024 * size.GB, "memory_mb_used": 1024 * (size.GB - s.free(s.Start, cell).GB),
		})
	}
	report := object{
		"host": fmt.Sprint("h", host), "vcpus": total.CPUs, "vcpus_used": used.CPUs, "cpu_allocation_ratio": 1,
		"memory_mb": 1024 * total.GB, "memory_mb_used": 1024 * used.GB, "ram_allocation_ratio": 1, "instances": ids,
	}
	if s.hardware == NUMA {
		report["vcpus"], report["vcpus_used"] = 0, 0
		report["numa_topology"] = object{"cells": cells}
	}
	return report
}

func span(first, count int64) []int64 {
	numbers := make([]int64, count)
	for i := range numbers {
		numbers[i] = first + int64(i)
	}
	return numbers
}
