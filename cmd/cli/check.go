package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/weir/weir/cmd/cli/internal/screen"
	"github.com/weir/weir/config"
	"github.com/weir/weir/config/service"
)

const defaultConfig = "weir.yaml"

// load reads the file that -c names.
func (a *app) load() (*config.Config, error) {
	if a.configPath == "" && !exists(defaultConfig) {
		return nil, errors.New("there is no weir.yaml here; name a file with -c, or write one with 'weir init'")
	}
	return config.Load(a.configFile())
}

// loadWithTenants also runs the tenants' query, if there is one.
func (a *app) loadWithTenants(ctx context.Context) (*config.Config, error) {
	c, err := a.load()
	if err != nil {
		return nil, err
	}
	return service.QueryTenants(ctx, c)
}

// verdict is what check found.
type verdict struct {
	OK       bool             `json:"ok"`
	Errors   []config.Problem `json:"errors"`
	Warnings []config.Problem `json:"warnings"`
	SQL      []service.Check  `json:"sql,omitempty"`
	// summary says what a good file holds.
	summary string
}

func (a *app) checkCommand() *cobra.Command {
	var sql bool
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Validate the config, and show every fault with its line",
		Example: `  weir check
  weir check -c staging.yaml --sql`,
		Args: operands,
		RunE: func(cmd *cobra.Command, _ []string) error {
			v := verdict{Errors: []config.Problem{}, Warnings: []config.Problem{}}
			err := a.check(cmd.Context(), &v, sql)
			if problems, ok := errors.AsType[config.Problems](err); ok {
				v.Errors = problems
			} else if err != nil {
				problem := config.Problem{Message: err.Error(),
					File: a.configFile()}
				v.Errors = append(v.Errors, problem)
			}
			v.OK = err == nil
			return errors.Join(err, a.show(v, func() { a.printVerdict(v) }))
		},
	}
	a.configFlag(cmd)
	a.outputFlag(cmd)
	cmd.Flags().BoolVar(&sql, "sql", false, "also have the databases prepare each query")
	return cmd
}

func (a *app) check(ctx context.Context, v *verdict, sql bool) error {
	c, err := a.load()
	if err != nil {
		return err
	}
	deep, err := service.CheckDepth(ctx, c)
	if err != nil {
		return err
	}
	v.Warnings = append(append(v.Warnings, c.Warnings...), deep...)
	tenants := count(len(c.AllTenants()), "tenant")
	if c.AwaitsQuery() {
		tenants = "tenants from a query"
	}
	v.summary = fmt.Sprintf("%s, %s, %s", count(len(c.Jobs), "job"), count(len(c.Schedules), "schedule"), tenants)
	if !sql {
		return nil
	}
	if v.SQL, err = service.CheckSQL(ctx, c); err != nil {
		return err
	}
	return failedChecks(v.SQL, "SQL check")
}

func (a *app) printVerdict(v verdict) {
	for _, warning := range v.Warnings {
		a.warn("%s", warning)
	}
	a.printChecks(v.SQL)
	if v.OK {
		a.out.Linef("%s is valid: %s.", a.configFile(), v.summary)
	}
}

// printChecks sends the good ones to standard output, and the faults to standard error.
func (a *app) printChecks(checks []service.Check) {
	for _, check := range checks {
		name := check.Name
		if check.Tenant != "" {
			name += ", for " + check.Tenant
		}
		if check.Error == "" {
			a.out.Linef("%s      %s", a.out.Paint(screen.Good, "ok"), name)
		} else {
			a.err.Linef("%s  %s: %s", a.err.Paint(screen.Bad, "failed"), name, check.Error)
		}
	}
}

func failedChecks(checks []service.Check, noun string) error {
	failed := 0
	for _, check := range checks {
		if check.Error != "" {
			failed++
		}
	}
	if failed == 0 {
		return nil
	}
	return fmt.Errorf("%d of %s failed", failed, count(len(checks), noun))
}
