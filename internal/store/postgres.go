package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"io/fs"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/quiver/quiver/internal/fault"
)

const (
	// A region's replicas share PostgreSQL's default of 100 connections.
	postgresConnections = 16
	// migrationLock is an arbitrary key of an advisory lock, on which replicas that start together queue.
	migrationLock = 7420
)

// OpenPostgres is Open for a PostgreSQL database. The migrations must be SQL that both engines take.
func OpenPostgres(ctx context.Context, connector driver.Connector, migrations fs.FS) (*DB, error) {
	db := &DB{sqlx.NewDb(sql.OpenDB(connector), "postgres")}
	db.SetMaxOpenConns(postgresConnections)
	db.SetMaxIdleConns(postgresConnections)
	db.SetConnMaxIdleTime(5 * time.Minute)
	err := db.Write(ctx, func(tx *sqlx.Tx) error {
		if _, err := tx.ExecContext(ctx, `SELECT pg_advisory_xact_lock($1)`, migrationLock); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `CREATE TABLE IF NOT EXISTS quiver_format (version INTEGER NOT NULL)`); err != nil {
			return err
		}
		var version int
		if err := tx.GetContext(ctx, &version, `SELECT coalesce(max(version), 0) FROM quiver_format`); err != nil {
			return err
		}
		latest, err := applyMigrations(ctx, tx, "the PostgreSQL database", migrations, version)
		if err == nil && latest > version {
			_, err = tx.ExecContext(ctx, `INSERT INTO quiver_format VALUES ($1)`, latest)
		}
		return err
	})
	if err != nil {
		_ = db.Close()
		return nil, fault.New(fault.Unavailable, "cannot open the PostgreSQL database: %w", err)
	}
	return db, nil
}

// IsPostgres reports which engine the store is on.
func (db *DB) IsPostgres() bool { return db.DriverName() == "postgres" }
