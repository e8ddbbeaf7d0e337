// Package pglogin words the refusal of a login to PostgreSQL.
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

// Explain picks a refused password out of the driver's list of everything that
// it tried. It returns any other error as it is.
func Explain(config *pgconn.Config, err error) error {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == invalidPassword {
		return fmt.Errorf("the user name or password for PostgreSQL at %s is wrong: correct it in the source's url (%w)", Server(config), refusal)
	}
	return err
}
