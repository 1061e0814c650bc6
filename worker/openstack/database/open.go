// Package database reads a cloud from Nova's MySQL or MariaDB databases: the
// API database and every cell's. Only ReportScheduler and DiscoverHosts change anything in them.
package database

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/novasched/novasched/worker/config"
	"github.com/novasched/novasched/worker/openstack/novaconf"
	"github.com/novasched/novasched/worker/openstack/oslo"
)

// knownVersions lists the revisions of Nova's schemas, from release 24 on. The first three are the API database's.
var knownVersions = []string{
	"d67eeaabee36", "b30f573d3377", "cdeec0c85668",
	"8f2f1571d55b", "16f1fbcab42b", "ccb0fa1a2252", "960aac0e09ea", "1b91788ec3a6", "1acf2c98e646",
	"13863f4e1612", "d60bddf7a903", "2903cd72dc14", "ab450ba04102",
}

// ErrVersion is in the error for a database whose schema this program does not know. Waiting does not mend it.
var ErrVersion = errors.New("this novasched does not know that version of Nova's database")

// Nova is the databases of one cloud. Only one call of Read, ReadHosts, Changes or Release may run at a time; the other methods may run beside it.
type Nova struct {
	conf     config.Nova
	api      *sql.DB
	versions []string
	// own is the database of [database] connection, in which a scheduler registers. It is nil until ReportScheduler needs it.
	own *sql.DB

	// downTime is Nova's service_down_time.
	downTime time.Duration
	// outline is never nil.
	outline atomic.Pointer[outline]
}

// Open reads the configuration, and connects at the first use. It accepts moreVersions beside the known ones.
func Open(conf config.Nova, moreVersions []string) (*Nova, error) {
	connection := novaconf.Section(conf, "api_database")("connection")
	if connection == "" {
		return nil, errors.New("[api_database] connection: must be set; give the nova.conf of a controller")
	}
	if driver := novaconf.Section(conf, "DEFAULT")("servicegroup_driver"); driver != "" && driver != "db" {
		return nil, errors.New("[DEFAULT] servicegroup_driver: must be db, since only then do the databases say which hosts are up")
	}
	api, err := open(connection)
	if err != nil {
		return nil, fmt.Errorf("[api_database] connection: %w", err)
	}
	n := &Nova{conf: conf, api: api, versions: slices.Concat(knownVersions, moreVersions)}
	n.downTime = novaconf.Section(conf, "DEFAULT").Seconds("service_down_time", time.Minute)
	n.outline.Store(new(outline))
	return n, nil
}

// Close ends all connections.
func (n *Nova) Close() {
	_ = n.api.Close()
	if n.own != nil {
		_ = n.own.Close()
	}
	for _, c := range n.knownCells() {
		_ = c.db.Close()
	}
}

func (n *Nova) knownCells() []*cell { return n.outline.Load().cells }

func open(connection string) (*sql.DB, error) {
	u, err := novaconf.ParseURL(connection)
	if err != nil {
		return nil, err
	}
	if dialect, _, _ := strings.Cut(u.Scheme, "+"); dialect != "mysql" && dialect != "mariadb" {
		return nil, fmt.Errorf("must be a MySQL or MariaDB database, not %s", dialect)
	}
	query, err := novaconf.WithDefaultFile(u.Query.Get)
	if err != nil {
		return nil, err
	}
	host := u.Hosts[0]
	host.Name = cmp.Or(host.Name, query("host"))
	host.Port = cmp.Or(host.Port, query("port"))
	c := mysql.NewConfig()
	c.User = cmp.Or(host.User, query("user"))
	c.Passwd = cmp.Or(host.Password, query("password"))
	c.DBName = cmp.Or(u.Path, query("database"))
	c.Net = "tcp"
	c.Addr = host.Address("3306")
	c.Timeout = 5 * time.Second
	c.ReadTimeout = 30 * time.Second
	c.WriteTimeout = 30 * time.Second
	c.InterpolateParams = true
	c.ParseTime = true
	c.Logger = &mysql.NopLogger{}
	if socket := query("unix_socket"); socket != "" {
		c.Net, c.Addr = "unix", socket
	} else if query("ssl_ca") != "" || query("ssl_cert") != "" || query.Bool("ssl") || query.Bool("ssl_verify_cert") {
		c.TLS, err = query.TLS("ssl_ca", "ssl_cert", "ssl_key")
		if err != nil {
			return nil, err
		}
	}
	connector, err := mysql.NewConnector(c)
	if err != nil {
		return nil, err
	}
	db := sql.OpenDB(connector)
	db.SetMaxOpenConns(8)
	db.SetMaxIdleConns(8)
	db.SetConnMaxIdleTime(time.Minute)
	return db, nil
}

// querier is a database or a transaction.
type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// each runs a query, and calls row each time it has scanned a row into the variables.
func each(ctx context.Context, db querier, query string, args, into []any, row func()) error {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		if err := rows.Scan(into...); err != nil {
			return err
		}
		row()
	}
	return rows.Err()
}

// eachOf is each for a query that has the text (?) where a list of ids belongs.
func eachOf(ctx context.Context, db querier, query string, ids []string, into []any, row func()) error {
	for chunk := range slices.Chunk(ids, 500) {
		args := make([]any, len(chunk))
		for i, id := range chunk {
			args[i] = id
		}
		if err := each(ctx, db, strings.Replace(query, "(?)", "(?"+strings.Repeat(",?", len(chunk)-1)+")", 1), args, into, row); err != nil {
			return err
		}
	}
	return nil
}

// selection is all the rows of a table, or those with some keys.
type selection struct {
	all  bool
	keys []string
}

// each runs a query that ends with its WHERE clause, for the rows whose column has a selected key.
func (s selection) each(ctx context.Context, db querier, query, column string, into []any, row func()) error {
	if s.all {
		return each(ctx, db, query, nil, into, row)
	}
	return eachOf(ctx, db, query+" AND "+column+" IN (?)", s.keys, into, row)
}

// snapshot runs the steps on one consistent view of a database whose version is known.
func (n *Nova) snapshot(ctx context.Context, db *sql.DB, steps ...func(context.Context, querier) error) error {
	tx, err := db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	var version string
	err = each(ctx, tx, "SELECT version_num FROM alembic_version", nil, []any{&version}, func() {})
	if hasNumber(err, noSuchTable) {
		return fmt.Errorf("%w: it has no table alembic_version, so it is not Nova's or is older than release 24", ErrVersion)
	} else if err == nil && !slices.Contains(n.versions, version) {
		return fmt.Errorf("%w: %.32q. Upgrade novasched, or try it with --allow-database-version", ErrVersion, version)
	}
	for _, step := range steps {
		if err == nil {
			err = step(ctx, tx)
		}
	}
	return err
}

// These are MySQL's error numbers.
const (
	databaseDenied = 1044
	userDenied     = 1045
	noSuchDatabase = 1049
	duplicateKey   = 1062
	tableDenied    = 1142
	columnDenied   = 1143
	noSuchTable    = 1146
)

func hasNumber(err error, numbers ...uint16) bool {
	refusal, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && slices.Contains(numbers, refusal.Number)
}

// blame names the database in an error, and marks a refused account as a mistake of the configuration.
func blame(database string, err error) error {
	switch {
	case err == nil:
		return nil
	case hasNumber(err, databaseDenied, userDenied, noSuchDatabase, tableDenied, columnDenied):
		return config.Mistakef("%s: %w", database, err)
	}
	return fmt.Errorf("%s: %w", database, err)
}

// mapped returns a cell's URL from a column of cell_mappings, whose template is filled
// from the configured URL. An option in the section overrides, named after the
// cell, takes its place, for an account that may not read that column.
func (n *Nova) mapped(ctx context.Context, c Cell, overrides, column, configured string) (url string, err error) {
	option := novaconf.Section(n.conf, overrides)
	url = cmp.Or(option(c.UUID), option(c.Name))
	if url != "" {
		return url, nil
	}
	err = each(ctx, n.api, "SELECT "+column+" FROM cell_mappings WHERE uuid = ?", []any{c.UUID}, []any{&url}, func() {})
	if err != nil {
		return "", blame("the API database", err)
	}
	url, err = novaconf.Fill(url, configured)
	if err != nil {
		return "", config.Mistakef("the %s of %s %w", column, c, err)
	}
	return url, nil
}

// Broker returns the broker on which a cell's compute hosts listen.
func (n *Nova) Broker(ctx context.Context, c Cell) (*oslo.Broker, error) {
	url, err := n.mapped(ctx, c, "cell_brokers", "transport_url", novaconf.Section(n.conf, "DEFAULT")("transport_url"))
	if err != nil {
		return nil, err
	}
	broker, err := oslo.NewBroker(n.conf, url)
	if err != nil {
		return nil, config.Mistakef("the transport_url of %s: %w", c, err)
	}
	return broker, nil
}
