package sqlexec_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/dispatcher/dispatchertest/testserver"
	"github.com/weir/weir/dispatcher/task"
	"github.com/weir/weir/jobs/source"
	"github.com/weir/weir/jobs/sqlexec"
)

func TestStatementsCommitTogetherOrNotAtAll(t *testing.T) {
	file := filepath.Join(t.TempDir(), "shop.db")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for name, url := range map[string]string{"postgres": testserver.NewPostgres(t).URL(), "sqlite": "sqlite:" + file} {
		t.Run(name, func(t *testing.T) {
			sources := source.NewSet()
			defer sources.Close()
			if err := sources.Configure(map[string]source.Options{"main": {URL: task.Secret(url)}}, nil, ""); err != nil {
				t.Fatal(err)
			}
			exec := func(statements ...string) (string, error) {
				job, err := sqlexec.New(sqlexec.Options{Source: "main", Statements: statements}, sources)
				if err != nil {
					t.Fatal(err)
				}
				result, err := job.Exec(t.Context(), source.Input{Payload: json.RawMessage(`{"n": 9007199254740993}`)})
				text, _ := json.Marshal(result)
				return string(text), err
			}

			got, err := exec("create table t(n bigint primary key); insert into t values (1), (@n);", "select n from t order by n desc", "update t set n = 2 where n = 1")
			if want := `{"rows_affected":3,"row":{"n":9007199254740993}}`; got != want {
				t.Errorf("got %s, %v; want %s", got, err, want)
			}
			_, err = exec("insert into t values (3)", "insert into t values (2)")
			if task.ClassOf(err) != task.ClassPermanent || !strings.HasPrefix(err.Error(), "statement 2: ") {
				t.Errorf("a duplicate key gives %v", err)
			}
			got, err = exec("delete from t where n < 9 returning n")
			if want := `{"rows_affected":1,"row":{"n":2}}`; got != want {
				t.Errorf("after the failure: got %s, %v; want %s", got, err, want)
			}
		})
	}
}

func TestValidateNamesTheKey(t *testing.T) {
	for want, o := range map[string]sqlexec.Options{
		"query: a statement":             {},
		"statements: give":               {Query: "select 1", Statements: []string{"select 2"}},
		"statements.1: leave out COMMIT": {Statements: []string{"select 1", "commit"}},
	} {
		if err := o.Validate(); !strings.HasPrefix(fmt.Sprint(err), want) {
			t.Errorf("got %v; want %q", err, want)
		}
	}
}
