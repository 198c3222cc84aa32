package dbmcp

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
)

const (
	microsecondDigits = 6
	// deprecated is the warning that a newer MariaDB gives for begin's own settings.
	deprecated = "1287"
)

// cutWarnings say that the server cut GROUP_CONCAT, a large value, or a recursion.
var cutWarnings = []string{"1260", "1301", "1931", "4186"}

type resultSets interface {
	driver.RowsColumnTypeDatabaseTypeName
	NextResultSet() error
}

// showAllDecimals mends a time whose precision the server leaves open, as in STR_TO_DATE(text, format).
// The driver fails on MariaDB's code for that, drops the fraction on MySQL's, and has no setting for either.
func showAllDecimals(rows driver.Rows) {
	for i := range rows.Columns() {
		switch rows.(resultSets).ColumnTypeDatabaseTypeName(i) {
		case "DATETIME", "TIMESTAMP", "TIME":
			column := reflect.ValueOf(rows).Elem().FieldByName("rs").FieldByName("columns").Index(i)
			decimals := (*byte)(column.FieldByName("decimals").Addr().UnsafePointer())
			*decimals = min(*decimals, microsecondDigits)
		}
	}
}

// firstResult is a procedure's first result. It tells out if there were more.
type firstResult struct {
	resultSets
	out *result
}

func (f firstResult) Close() error {
	err := f.NextResultSet()
	if err == nil {
		f.out.remark(true, "The procedure returned more results than this first one.")
	} else if errors.Is(err, io.EOF) {
		err = nil
	}
	return errors.Join(err, f.resultSets.Close())
}

// noteWarnings passes on one warning: it is all that MySQL says when it cuts a value, or makes one up.
func (m *mySQL) noteWarnings(ctx context.Context, out *result) error {
	rows, err := m.Conn.(driver.QueryerContext).QueryContext(ctx, "SHOW WARNINGS", nil)
	if err != nil {
		return err
	}
	defer rows.Close()
	warning, cut := "", false
	for row := make([]driver.Value, 3); !cut && rows.Next(row) == nil; {
		code := fmt.Sprint(row[1])
		cut = slices.Contains(cutWarnings, code)
		if cut || warning == "" && code != deprecated && fmt.Sprintf("%s", row[0]) == "Warning" {
			warning = fmt.Sprintf("The server warns: %s", row[2])
		}
	}
	if warning != "" {
		out.remark(cut, warning)
	}
	return nil
}
