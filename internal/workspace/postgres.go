package workspace

import (
	"context"

	"github.com/quiver/quiver/dbmcp"
	"github.com/quiver/quiver/dbmcp/dsn"
	"github.com/quiver/quiver/internal/fault"
	"github.com/quiver/quiver/internal/home"
	"github.com/quiver/quiver/internal/store"
)

func (s *Service) openPostgres(ctx context.Context, address string) (*store.DB, error) {
	target, err := dsn.Parse(address)
	if err != nil {
		return nil, fault.New(fault.Invalid, "$%s: %v", home.DatabaseURLVariable, err)
	} else if target.Engine != dsn.Postgres {
		return nil, fault.New(fault.Invalid, "$%s must name a PostgreSQL database; unset, the workspace is in Quiver's home", home.DatabaseURLVariable)
	}
	connector, err := dbmcp.PostgresConnector(target)
	if err != nil {
		return nil, err
	}
	s.postgresURL = target.Canonical()
	return store.OpenPostgres(ctx, connector, migrations)
}
