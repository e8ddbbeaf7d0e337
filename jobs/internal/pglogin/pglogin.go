// Package pglogin words the failure of a login to PostgreSQL.
package pglogin

import (
	"errors"
	"fmt"
	"net"
	"strconv"

	"github.com/jackc/pgx/v5/pgconn"
)

const invalidPassword = "28P01"

// Server returns the host and port that config leads to.
func Server(config *pgconn.Config) string {
	return net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port)))
}

// Explain picks a refused password or connection out of the driver's list of everything
// that it tried. It returns any other error as it is.
func Explain(config *pgconn.Config, err error) error {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == invalidPassword {
		return fmt.Errorf("the user name or password for PostgreSQL at %s is wrong: correct it in the source's url (%w)", Server(config), refusal)
	}
	if dial, ok := errors.AsType[*net.OpError](err); ok && dial.Op == "dial" && !errors.As(err, new(*pgconn.PgError)) {
		// The driver's error is kept for its type, and prints as nothing.
		return fmt.Errorf("cannot reach PostgreSQL at %s: %w%.0w", Server(config), dial.Err, err)
	}
	return err
}
