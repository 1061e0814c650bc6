package libvirt

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/beevik/etree"
	virt "github.com/digitalocean/go-libvirt"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/planner"
	"github.com/novasched/novasched/worker/runner"
)

// parse takes the results of a call that returns XML, and returns its root.
func parse(text string, err error) (*etree.Element, error) {
	if err != nil {
		return nil, err
	}
	document := etree.NewDocument()
	if err := document.ReadFromString(text); err != nil {
		return nil, err
	}
	if document.Root() == nil {
		return nil, errors.New("libvirtd gave empty XML")
	}
	return document.Root(), nil
}

// examine checks that a move can be made, and notes what it will take.
func examine(move runner.Move, source, target *end) (n note, err error) {
	cold := move.Kind == planner.Cold
	switch {
	case !source.present:
		return n, fmt.Errorf("%w: it is no longer on %s", runner.ErrOutdated, source.host)
	case !cold && !source.active:
		return n, fmt.Errorf("%w: it is shut off", runner.ErrOutdated)
	case cold && source.active && move.State == messages.StateStopped:
		return n, fmt.Errorf("%w: it has been started", runner.ErrOutdated)
	case target.active || cold && target.present:
		return n, fmt.Errorf("%w: %s has a domain with its UUID already", runner.ErrRefused, target.host)
	}
	domain, xmlErr := parse(source.DomainGetXMLDesc(source.domain, 0))
	persistent, persistentErr := isSet(source.DomainIsPersistent(source.domain))
	autostart, autostartErr := isSet(source.DomainGetAutostart(source.domain))
	snapshots, snapshotsErr := isSet(source.DomainSnapshotNum(source.domain, 0))
	saved, savedErr := isSet(source.DomainHasManagedSaveImage(source.domain, 0))
	migrating, migratingErr := isMigrating(source)
	if err := errors.Join(xmlErr, persistentErr, autostartErr, snapshotsErr, savedErr, migratingErr); err != nil {
		return n, err
	}
	switch {
	case migrating || saved:
		return n, fmt.Errorf("%w: it is being migrated, or has been saved", runner.ErrOutdated)
	case snapshots:
		return n, fmt.Errorf("%w: libvirt moves no domain that has snapshots", runner.ErrImmovable)
	case domain.FindElement("devices/hostdev") != nil || domain.FindElement("devices/interface[@type='hostdev']") != nil:
		return n, fmt.Errorf("%w: its definition names devices of its host; move it with --via exec", runner.ErrImmovable)
	case cold && !persistent:
		return n, fmt.Errorf("%w: it has no definition, so stopping it would delete it", runner.ErrImmovable)
	case cold && (domain.FindElement("os/nvram") != nil || domain.FindElement("devices/tpm") != nil):
		return n, fmt.Errorf("%w: only a live migration takes its UEFI variables and its TPM along; start it first", runner.ErrImmovable)
	}
	n = note{Active: source.active, Persistent: persistent, Autostart: autostart}
	n.storage, err = examineDisks(move, domain, source, target)
	return n, err
}

// isMigrating says whether the domain has a job, of which a migration is the usual kind.
func isMigrating(source *end) (bool, error) {
	if !source.active {
		return false, nil
	}
	kind, _, err := source.DomainGetJobStats(source.domain, 0)
	// The domain may have left since it was looked up. The next look shows that.
	if virt.IsNotFound(err) || isCode(err, virt.ErrOperationInvalid) {
		return true, nil
	}
	return virt.DomainJobType(kind) != virt.DomainJobNone, err
}

func isCode(err error, code virt.ErrorNumber) bool {
	answer, ok := errors.AsType[virt.Error](err)
	return ok && answer.Code == uint32(code)
}

// definitionFor returns one of the domain's descriptions, changed to suit the target.
func definitionFor(move runner.Move, n note, source *end, flags virt.DomainXMLFlags) (string, error) {
	domain, err := parse(source.DomainGetXMLDesc(source.domain, flags|virt.DomainXMLSecure))
	if err != nil {
		return "", err
	}
	pointAtCopies(domain, n.Copies, move.Kind == planner.Live)
	repin(domain, move.NUMA, move.SharedCPUs)
	return etree.NewDocumentWithRoot(domain).WriteToString()
}

// moveLive has the source's libvirtd migrate the guest, and waits for that to end.
func moveLive(move runner.Move, n note, source, target *end, migrateURI string) error {
	if !source.active {
		return errors.New("it no longer runs on " + source.host)
	}
	flags := virt.MigrateLive | virt.MigratePeer2peer | virt.MigrateAbortOnError
	var params []virt.TypedParam
	add := func(field, value string) {
		params = append(params, virt.TypedParam{Field: field, Value: *virt.NewTypedParamValueString(value)})
	}
	running, err := definitionFor(move, n, source, virt.DomainXMLMigratable)
	if err != nil {
		return err
	}
	add(virt.MigrateParamDestXML, running)
	if n.Persistent {
		stored, err := definitionFor(move, n, source, virt.DomainXMLMigratable|virt.DomainXMLInactive)
		if err != nil {
			return err
		}
		add(virt.MigrateParamPersistXML, stored)
		flags |= virt.MigratePersistDest | virt.MigrateUndefineSource
	}
	if migrateURI != "" {
		add(virt.MigrateParamURI, migrateURI)
	}
	// Over TCP libvirt chooses a second port for the disks. It does not choose a second socket.
	if len(n.Copies) > 0 && strings.HasPrefix(migrateURI, "unix:") {
		add(virt.MigrateParamDisksURI, migrateURI+"-disks")
	}
	for _, c := range n.Copies {
		if _, err := createVolume(target, c, c.Format, c.Bytes); err != nil {
			return err
		}
		add(virt.MigrateParamMigrateDisks, c.Device)
		flags |= virt.MigrateNonSharedDisk
	}
	if n.DeclaredShared {
		flags |= virt.MigrateUnsafe
	}
	_, err = source.DomainMigratePerform3Params(source.domain, virt.OptString{target.uri}, params, nil, flags)
	return err
}

// moveCold copies a guest that is shut off, or shuts it down first. It may be called again after any of its steps.
// Until the domain is defined on the target, undoCold can take everything back.
func moveCold(ctx context.Context, move runner.Move, n note, source, target *end) (err error) {
	if !target.present {
		target.domain, err = copyGuest(ctx, move, n, source, target)
		if err != nil {
			return err
		}
	}
	if source.present {
		active, err := isSet(source.DomainIsActive(source.domain))
		if err != nil {
			return err
		}
		if active {
			return errors.New("it was started while it was being copied")
		}
	}
	// The guest is started before its old definition goes, so that it can go back if the target cannot run it.
	if n.Active && !target.active {
		if err := target.DomainCreate(target.domain); err != nil {
			return err
		}
	}
	if source.present {
		return source.DomainUndefineFlags(source.domain, 0)
	}
	return nil
}

func copyGuest(ctx context.Context, move runner.Move, n note, source, target *end) (virt.Domain, error) {
	if !source.present {
		return virt.Domain{}, errors.New("it is no longer on " + source.host)
	}
	if n.Active {
		if err := shutDown(ctx, source); err != nil {
			return virt.Domain{}, err
		}
	}
	if err := deleteCopies(n.Copies, target); err != nil {
		return virt.Domain{}, err
	}
	for _, c := range n.Copies {
		if err := copyVolume(ctx, c, source, target); err != nil {
			return virt.Domain{}, fmt.Errorf("cannot copy %s: %w", c.Volume, err)
		}
	}
	definition, err := definitionFor(move, n, source, virt.DomainXMLInactive)
	if err != nil {
		return virt.Domain{}, err
	}
	return target.DomainDefineXML(definition)
}

// shutDown asks the guest to shut down, and waits. It never pulls the plug.
func shutDown(ctx context.Context, source *end) error {
	for asked := false; ; asked = true {
		active, err := isSet(source.DomainIsActive(source.domain))
		if err == nil && active && !asked {
			err = source.DomainShutdown(source.domain)
		}
		if err != nil || !active {
			return err
		}
		select {
		case <-ctx.Done():
			return errors.New("it did not shut down")
		case <-time.After(500 * time.Millisecond):
		}
	}
}

// undoCold leaves the guest on its source, as it was.
func undoCold(n note, source, target *end) error {
	if target.present {
		if err := target.DomainUndefineFlags(target.domain, 0); err != nil {
			return err
		}
	}
	if n.Active && !source.active {
		if err := source.DomainCreate(source.domain); err != nil {
			return err
		}
	}
	return deleteCopies(n.Copies, target)
}
