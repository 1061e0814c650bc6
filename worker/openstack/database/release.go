package database

import (
	"context"

	"github.com/novasched/novasched/worker/openstack/objects"
)

// releaseSigns are what tells one release of Nova from another. No table names the release itself.
type releaseSigns struct {
	// serviceVersion is the highest of any service in a cell.
	serviceVersion int64
	// apiRevision is that of the API database's schema.
	apiRevision string
	// imageVersion is that of the image properties in the newest request.
	imageVersion string
}

func (s *releaseSigns) readAPI(ctx context.Context, db querier) error {
	if err := each(ctx, db, "SELECT version_num FROM alembic_version", nil, []any{&s.apiRevision}, func() {}); err != nil {
		return err
	}
	var spec string
	return each(ctx, db, "SELECT spec FROM request_specs ORDER BY id DESC LIMIT 1", nil, []any{&spec}, func() {
		s.imageVersion = objects.ImagePropertiesVersion(spec)
	})
}

// release is Nova's major version, or 0 if no service has registered.
// A service version between two releases' belongs to the later one, which was being developed.
func (s *releaseSigns) release() int {
	switch version := s.serviceVersion; {
	case version == 0:
		return 0
	case version <= 60:
		return 24
	case version == 61:
		return 25
	case version <= 64:
		return 26
	case version <= 66 && s.apiRevision == "b30f573d3377":
		return 27
	case version <= 66:
		return 28
	case version == 67 && s.imageVersion != "1.38":
		return 29
	case version == 67:
		return 30
	case version == 68:
		return 31
	case version <= 70:
		return 32
	case version <= 72:
		return 33
	default:
		return 34
	}
}
