package libvirt

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"

	"github.com/beevik/etree"
	virt "github.com/digitalocean/go-libvirt"

	"github.com/novasched/novasched/worker/planner"
	"github.com/novasched/novasched/worker/runner"
)

// storage says what becomes of a guest's disks in a move.
type storage struct {
	Copies []diskCopy `json:"copies,omitempty"`
	// DeclaredShared says that the disks that are not copied are all files in the pool that both nodes name as theirs.
	// libvirt knows only some file systems to be shared, and must be told to trust any other.
	DeclaredShared bool `json:"declared_shared,omitempty"`
}

// diskCopy is a volume that goes to the target's pool of the same name. No such volume was there before the move.
type diskCopy struct {
	// Device is the disk's name in the guest, such as vda.
	Device string `json:"device"`
	Pool   string `json:"pool"`
	Volume string `json:"volume"`
	// SourcePath and TargetPath are its paths on the two hosts.
	SourcePath string `json:"source_path"`
	TargetPath string `json:"target_path"`
	// Format and Bytes are as the guest has them.
	Format string `json:"format"`
	Bytes  uint64 `json:"bytes"`
}

// localPools are the types of pool whose volumes are a host's own, unless the operator says otherwise.
var localPools = []string{"dir", "fs", "logical"}

// attribute returns an attribute of the first element at a path, or "".
func attribute(parent *etree.Element, path, name string) string {
	if element := parent.FindElement(path); element != nil {
		return element.SelectAttrValue(name, "")
	}
	return ""
}

func text(parent *etree.Element, path string) string {
	if element := parent.FindElement(path); element != nil {
		return element.Text()
	}
	return ""
}

// pathOf is empty for a disk that is named by its pool, is on the network, or has no medium.
func pathOf(disk *etree.Element) string {
	return cmp.Or(attribute(disk, "source", "file"), attribute(disk, "source", "dev"))
}

// refresh has a host look at its pools again, since a volume that was made behind libvirtd's back is otherwise unknown.
func refresh(host *end) error {
	pools, _, err := host.ConnectListAllStoragePools(1, virt.ConnectListStoragePoolsActive)
	for _, pool := range pools {
		err = errors.Join(err, host.StoragePoolRefresh(pool, 0))
	}
	return err
}

// lookUp finds a volume by its pool and name. That it does not exist is no error.
func lookUp(host *end, poolName, name string) (volume virt.StorageVol, found bool, err error) {
	pool, err := host.StoragePoolLookupByName(poolName)
	if err == nil {
		volume, err = host.StorageVolLookupByName(pool, name)
	}
	if isCode(err, virt.ErrNoStorageVol) || isCode(err, virt.ErrNoStoragePool) {
		return volume, false, nil
	}
	return volume, err == nil, err
}

// volumeOf finds the volume that a disk names.
func volumeOf(host *end, disk *etree.Element) (virt.StorageVol, bool, error) {
	if pathOf(disk) == "" {
		return lookUp(host, attribute(disk, "source", "pool"), attribute(disk, "source", "volume"))
	}
	volume, err := host.StorageVolLookupByPath(pathOf(disk))
	if isCode(err, virt.ErrNoStorageVol) {
		return volume, false, nil
	}
	return volume, err == nil, err
}

// examineDisks decides which of the disks that the guest writes to must be copied.
func examineDisks(move runner.Move, domain *etree.Element, source, target *end) (s storage, err error) {
	disks := slices.DeleteFunc(domain.FindElements("devices/disk"), func(disk *etree.Element) bool {
		return disk.SelectElement("readonly") != nil || disk.SelectElement("source") == nil
	})
	if len(disks) == 0 {
		return s, nil
	}
	if err := errors.Join(refresh(source), refresh(target)); err != nil {
		return s, err
	}
	declared := 0
	for _, disk := range disks {
		if disk.SelectAttrValue("type", "") == "network" {
			continue
		}
		_, onTarget, err := volumeOf(target, disk)
		if err != nil {
			return s, err
		}
		if onTarget && move.SharedStorage {
			if attribute(disk, "source", "dev") == "" {
				declared++
			}
			continue
		}
		c, err := examineDisk(move, disk, source, target)
		switch {
		case err != nil:
			return s, err
		case c != nil:
			s.Copies = append(s.Copies, *c)
		case !onTarget && move.Kind == planner.Cold:
			// In a live migration, libvirt finds out by itself whether the target can open the disk.
			return s, fmt.Errorf("%w: its disk %s is in no local storage pool from which it could be copied, and %s does not list it",
				runner.ErrRefused, attribute(disk, "target", "dev"), target.host)
		}
	}
	s.DeclaredShared = declared > 0 && declared+len(s.Copies) == len(disks)
	return s, nil
}

// examineDisk returns nil for a disk that is not the source's own.
func examineDisk(move runner.Move, disk *etree.Element, source, target *end) (*diskCopy, error) {
	volume, found, err := volumeOf(source, disk)
	if err != nil || !found || disk.SelectElement("shareable") != nil {
		return nil, err
	}
	sourcePool, err := describePool(source, volume.Pool)
	if err != nil || !slices.Contains(localPools, sourcePool.SelectAttrValue("type", "")) {
		return nil, err
	}
	targetPool, err := describePool(target, volume.Pool)
	if err != nil {
		return nil, fmt.Errorf("%w: %s has no storage pool %q for its disk: %w", runner.ErrRefused, target.host, volume.Pool, err)
	}
	c := &diskCopy{
		Device: attribute(disk, "target", "dev"), Pool: volume.Pool, Volume: volume.Name, Format: cmp.Or(attribute(disk, "driver", "type"), "raw"),
		TargetPath: path.Join(text(targetPool, "target/path"), volume.Name),
	}
	// Such a volume may be another guest's, or this very disk on storage that is shared after all. A copy would destroy either.
	_, taken, err := lookUp(target, c.Pool, c.Volume)
	if err == nil && taken {
		err = fmt.Errorf("%w: %s has a volume %s already. If the two hosts share that storage, give both the same storage_pool",
			runner.ErrRefused, target.host, c.TargetPath)
	}
	if err != nil {
		return nil, err
	}
	description, err := parse(source.StorageVolGetXMLDesc(volume, 0))
	if err != nil {
		return nil, err
	}
	c.SourcePath = text(description, "target/path")
	if backing := text(description, "backingStore/path"); backing != "" && move.Kind == planner.Cold {
		if _, err := target.StorageVolLookupByPath(backing); err != nil {
			return nil, fmt.Errorf("%w: %s lacks the backing file of its disk: %w", runner.ErrRefused, target.host, err)
		}
	}
	_, c.Bytes, _, err = source.DomainGetBlockInfo(source.domain, c.Device, 0)
	return c, err
}

func describePool(host *end, name string) (*etree.Element, error) {
	pool, err := host.StoragePoolLookupByName(name)
	if err != nil {
		return nil, err
	}
	return parse(host.StoragePoolGetXMLDesc(pool, 0))
}

// names says whether a disk is the original of the copy.
func (c diskCopy) names(disk *etree.Element) bool {
	return pathOf(disk) == c.SourcePath || attribute(disk, "source", "pool") == c.Pool && attribute(disk, "source", "volume") == c.Volume
}

// pointAtCopies changes a domain's disks to their copies. A flat copy includes what its original has in backing files.
func pointAtCopies(domain *etree.Element, copies []diskCopy, flat bool) {
	for _, disk := range domain.FindElements("devices/disk") {
		at := slices.IndexFunc(copies, func(c diskCopy) bool { return c.names(disk) })
		if at < 0 {
			continue
		}
		for _, name := range []string{"file", "dev"} {
			if location := disk.SelectElement("source").SelectAttr(name); location != nil {
				location.Value = copies[at].TargetPath
			}
		}
		if backing := disk.SelectElement("backingStore"); backing != nil && flat {
			disk.RemoveChild(backing)
		}
	}
}

// createVolume makes the empty volume of a copy. A file is made thin.
func createVolume(target *end, c diskCopy, format string, size uint64) (virt.StorageVol, error) {
	pool, err := target.StoragePoolLookupByName(c.Pool)
	if err != nil {
		return virt.StorageVol{}, err
	}
	description, err := parse(target.StoragePoolGetXMLDesc(pool, 0))
	if err != nil {
		return virt.StorageVol{}, err
	}
	volume := etree.NewElement("volume")
	volume.CreateElement("name").SetText(c.Volume)
	volume.CreateElement("capacity").SetText(strconv.FormatUint(size, 10))
	if description.SelectAttrValue("type", "") != "logical" {
		volume.CreateElement("allocation").SetText("0")
		details := volume.CreateElement("target")
		details.CreateElement("format").CreateAttr("type", format)
		if format == "qcow2" {
			// Without this libvirt makes the format's first version.
			details.CreateElement("compat").SetText("1.1")
		}
	}
	xml, err := etree.NewDocumentWithRoot(volume).WriteToString()
	if err != nil {
		return virt.StorageVol{}, err
	}
	return target.StorageVolCreateXML(pool, xml, 0)
}

// chunkBytes is how much of a volume is copied at once.
const chunkBytes = 32 << 20

// copyVolume copies the bytes of a volume, by way of this machine. A file stays thin where a whole chunk is empty.
func copyVolume(ctx context.Context, c diskCopy, source, target *end) error {
	original, found, err := lookUp(source, c.Pool, c.Volume)
	if err != nil || !found {
		return cmp.Or(err, errors.New("it is gone"))
	}
	_, _, size, err := source.StorageVolGetInfoFlags(original, uint32(virt.StorageVolGetPhysical))
	if err != nil {
		return err
	}
	volume, err := createVolume(target, c, "raw", size)
	if err != nil {
		return err
	}
	kind, _, _, err := target.StorageVolGetInfo(volume)
	if err != nil {
		return err
	}
	var chunk bytes.Buffer
	for offset := uint64(0); offset < size && ctx.Err() == nil; offset += chunkBytes {
		length := min(chunkBytes, size-offset)
		chunk.Reset()
		if err := source.StorageVolDownload(original, &chunk, offset, length, 0); err != nil {
			return err
		}
		if uint64(chunk.Len()) != length {
			return fmt.Errorf("got %d of the %d bytes at %d", chunk.Len(), length, offset)
		}
		if virt.StorageVolType(kind) == virt.StorageVolFile && bytes.Count(chunk.Bytes(), []byte{0}) == chunk.Len() {
			continue
		}
		if err := target.StorageVolUpload(volume, &chunk, offset, length, 0); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// deleteCopies removes from the target what a move that failed has made there.
func deleteCopies(copies []diskCopy, target *end) error {
	for _, c := range copies {
		c.SourcePath = c.TargetPath
		if err := deleteUnlessUsed(target, c); err != nil {
			return err
		}
	}
	return nil
}

// deleteOriginals removes from the source the disks that have been copied.
func deleteOriginals(copies []diskCopy, source *end) error {
	for _, c := range copies {
		if err := deleteUnlessUsed(source, c); err != nil {
			return err
		}
	}
	return nil
}

// deleteUnlessUsed deletes the volume at a copy's SourcePath, unless another domain of the host has it as a disk or a backing file.
func deleteUnlessUsed(host *end, c diskCopy) error {
	volume, found, err := lookUp(host, c.Pool, c.Volume)
	if err != nil || !found {
		return err
	}
	domains, _, err := host.ConnectListAllDomains(1, 0)
	if err != nil {
		return err
	}
	for _, other := range domains {
		domain, err := parse(host.DomainGetXMLDesc(other, 0))
		if virt.IsNotFound(err) || other.UUID == host.domain.UUID {
			continue
		} else if err != nil {
			return err
		}
		if slices.ContainsFunc(slices.Concat(domain.FindElements("devices/disk"), domain.FindElements("devices/disk//backingStore")), c.names) {
			return fmt.Errorf("%s is kept on %s, since the domain %s uses it", c.SourcePath, host.host, other.Name)
		}
	}
	return host.StorageVolDelete(volume, 0)
}
