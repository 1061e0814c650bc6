package libvirt

import (
	"cmp"
	"strings"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/agent/storage"
)

// pool is the storage pool that holds the instances' disks.
type pool struct {
	Type   string `xml:"type,attr"`
	Name   string `xml:"name"`
	Folder string `xml:"target>path"`
	Source struct {
		Servers []struct {
			Name string `xml:"name,attr"`
		} `xml:"host"`
		// Name is the pool's in a store such as Ceph.
		Name   string   `xml:"name"`
		Export pathAttr `xml:"dir"`
		Device pathAttr `xml:"device"`
		Format typeAttr `xml:"format"`
	} `xml:"source"`
	// The sizes are in bytes, and as old as the pool's last refresh.
	Capacity   int64 `xml:"capacity"`
	Allocation int64 `xml:"allocation"`
	Available  int64 `xml:"available"`

	handle          virt.StoragePool
	isOnThisMachine bool
}

type pathAttr struct {
	Path string `xml:"path,attr"`
}

type typeAttr struct {
	Type string `xml:"type,attr"`
}

// canBeInspected says whether the pool is a folder that the agent can look at by itself.
func (p *pool) canBeInspected() bool {
	return p.isOnThisMachine && (p.Type == "dir" || p.Type == "fs" || p.Type == "netfs")
}

// sharedAs names the storage that the pool's definition says is on a server. It is empty for any other.
// The pool's own name, UUID and folder say nothing: hosts choose them, and clones of one host have the same.
func (p *pool) sharedAs() string {
	var servers []string
	for _, server := range p.Source.Servers {
		servers = append(servers, server.Name)
	}
	switch p.Type {
	case "netfs":
		if format := p.Source.Format.Type; format == "cifs" || format == "glusterfs" {
			return storage.Name(format, servers, p.Source.Export.Path)
		}
		return storage.Name("nfs", servers, p.Source.Export.Path)
	case "gluster":
		return storage.Name("glusterfs", servers, p.Source.Name)
	case "rbd", "sheepdog", "vstorage":
		return storage.Name(p.Type, servers, p.Source.Name)
	case "iscsi", "iscsi-direct":
		// A target's name is unique, while hosts may reach it through different portals.
		return storage.Name("iscsi", nil, p.Source.Device.Path)
	}
	return ""
}

// holds says whether a disk lies in the pool. If so, it gives the name that a volume for it would have.
func (p *pool) holds(d disk) (volume string, found bool) {
	within := func(path, folder string) (string, bool) {
		rest, found := strings.CutPrefix(path, strings.TrimSuffix(folder, "/")+"/")
		return rest, found && folder != ""
	}
	switch {
	case d.Device != "disk":
		return "", false
	case d.Source.Pool != "":
		return d.Source.Volume, d.Source.Pool == p.Name
	case d.Source.Remote != "":
		return within(d.Source.Remote, p.Source.Name)
	}
	return within(cmp.Or(d.Source.File, d.Source.Dev), p.Folder)
}

// addDisk counts the whole of a thin disk, since its guest may fill it at any time.
func (h *hypervisor) addDisk(report *messages.NodeReport) {
	if h.pool == nil {
		return
	}
	space := storage.FileSystem{Total: h.pool.Capacity, Used: h.pool.Allocation, Free: h.pool.Available}
	// In a container, the folder may be another than libvirtd's. It would then hardly have the same size.
	if h.fileSystem.Total == h.pool.Capacity || h.fileSystem.SharedAs != "" {
		space = h.fileSystem
	}
	var disks diskUse
	for _, use := range h.disks {
		disks.size += use.size
		disks.unwritten += use.unwritten
	}
	report.StoragePool = cmp.Or(h.pool.sharedAs(), space.SharedAs)
	report.LocalGB = space.Total >> 30
	report.LocalGBUsed = divideUp(max(disks.size, space.Used), 1<<30)
	report.DiskAvailableLeast = new((space.Free - disks.unwritten) >> 30)
}
