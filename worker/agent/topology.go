package agent

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/agent/libvirt"
)

// sysfs reads Linux's description of the hardware, and keeps the first error.
type sysfs struct {
	fs.FS
	err error
}

var memTotalPattern = regexp.MustCompile(`MemTotal:\s*(\d+) kB`)

// readTopology returns nil where the system describes no NUMA cells. Like gopsutil, it honours HOST_SYS.
func readTopology() (*messages.NUMATopology, error) {
	sys := sysfs{FS: os.DirFS(cmp.Or(os.Getenv("HOST_SYS"), "/sys"))}
	var cells []messages.NUMACell
	for _, id := range sys.numbered("devices/system/node/node", "") {
		cells = append(cells, sys.cell(id))
	}
	if sys.err != nil || len(cells) == 0 {
		return nil, sys.err
	}
	return &messages.NUMATopology{Cells: cells}, nil
}

func (s *sysfs) cell(id int64) messages.NUMACell {
	folder := fmt.Sprintf("devices/system/node/node%d/", id)
	cell := messages.NUMACell{ID: id}
	for _, cpu := range s.cpus(folder + "cpulist") {
		topology := fmt.Sprintf("devices/system/cpu/cpu%d/topology/", cpu)
		// An offline CPU has no topology.
		if _, err := fs.Stat(s, topology+"thread_siblings_list"); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		cell.CPUSet = append(cell.CPUSet, cpu)
		if core := s.cpus(topology + "thread_siblings_list"); len(core) > 0 && core[0] == cpu {
			cell.Siblings = append(cell.Siblings, core)
		}
		if socket := s.number(topology + "physical_package_id"); socket >= 0 {
			cell.Socket = &socket
		}
	}
	var totalKB int64
	if match := memTotalPattern.FindStringSubmatch(s.text(folder + "meminfo")); match != nil {
		totalKB = s.parse(folder+"meminfo", match[1])
	} else {
		s.err = cmp.Or(s.err, fmt.Errorf("%smeminfo has no MemTotal", folder))
	}
	cell.MemoryMB = totalKB >> 10
	cell.MemPages = s.pages(folder, totalKB)
	return cell
}

// pages counts as small pages the memory that no huge page holds.
func (s *sysfs) pages(folder string, totalKB int64) []messages.MemPages {
	pages := []messages.MemPages{{SizeKB: int64(os.Getpagesize() >> 10)}}
	for _, sizeKB := range s.numbered(folder+"hugepages/hugepages-", "kB") {
		pool := fmt.Sprintf("%shugepages/hugepages-%dkB/", folder, sizeKB)
		total := s.number(pool + "nr_hugepages")
		free := s.number(pool + "free_hugepages")
		pages = append(pages, messages.MemPages{SizeKB: sizeKB, Total: total, Used: max(total-free, 0)})
		totalKB -= total * sizeKB
	}
	pages[0].Total = max(totalKB, 0) / pages[0].SizeKB
	return pages
}

// numbered lists in order each N for which prefix + N + suffix exists.
func (s *sysfs) numbered(prefix, suffix string) (numbers []int64) {
	entries, err := fs.ReadDir(s.FS, path.Dir(prefix))
	if !errors.Is(err, fs.ErrNotExist) {
		s.err = cmp.Or(s.err, err)
	}
	for _, entry := range entries {
		rest, found := strings.CutPrefix(entry.Name(), path.Base(prefix))
		if n, err := strconv.ParseInt(strings.TrimSuffix(rest, suffix), 10, 64); found && err == nil {
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	return numbers
}

func (s *sysfs) text(name string) string {
	data, err := fs.ReadFile(s.FS, name)
	s.err = cmp.Or(s.err, err)
	return strings.TrimSpace(string(data))
}

func (s *sysfs) parse(name, text string) int64 {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		s.err = cmp.Or(s.err, fmt.Errorf("%s must hold numbers, not %q", name, text))
	}
	return n
}

func (s *sysfs) number(name string) int64 { return s.parse(name, s.text(name)) }

func (s *sysfs) cpus(name string) []int64 {
	cpus, err := libvirt.ParseCPUs(s.text(name))
	if err != nil {
		s.err = cmp.Or(s.err, fmt.Errorf("%s %w", name, err))
	}
	return cpus
}
