package source

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/task"
	"github.com/weir/weir/jobs/template"
)

// Input is what one task gives to its SQL.
type Input struct {
	template.Vars
	// Schema and Source are the tenant's. See [Tenant].
	Schema, Source string
	Payload        json.RawMessage
	// Predecessors is called if the SQL reads @steps. It may be nil.
	Predecessors func(context.Context) ([]task.Task, error)
}

// InputOf returns the Input of a running task.
func InputOf(run *dispatcher.Run[json.RawMessage]) Input {
	return Input{
		Vars:   template.VarsOf(run.Execution),
		Schema: run.TenantOptions.Schema, Source: run.TenantOptions.Source,
		Payload: run.Payload, Predecessors: run.Predecessors,
	}
}

// ownNames are the names that only weir gives a value, with their kinds. They
// are fewer than a template's, which leaves words like "month" to the payload.
var ownNames = map[string]Kind{
	"tenant": tenantName, "task_id": Text,
	"slot": Instant, "period_start": Instant, "period_end": Instant,
	"first_day": Date, "last_day": Date,
}

// IsBuiltin reports whether weir gives @name its value, whatever the params and the payload hold.
func IsBuiltin(name string) bool {
	_, ok := ownNames[name]
	return ok
}

// binder finds the values of one task's names.
type binder struct {
	in Input
	// params has the name of every tenant's params. A payload may not supply one
	// even to a tenant that lacks it, or that tenant could choose another's value.
	params  map[string]bool
	payload map[string]json.RawMessage
	steps   map[string]json.RawMessage
}

func newBinder(in Input, params map[string]bool) *binder {
	b := &binder{in: in, params: params}
	_ = json.Unmarshal(in.Payload, &b.payload) // what is no object has no fields
	return b
}

func (b *binder) bind(ctx context.Context, s Statement) ([]Cell, error) {
	args := make([]Cell, len(s.names))
	for i, name := range s.names {
		if strings.HasPrefix(name, "steps.") {
			if err := b.loadSteps(ctx); err != nil {
				return nil, fmt.Errorf("@%s: %w", name, err)
			}
		}
		var err error
		if args[i], err = b.value(name); err != nil {
			return nil, task.Permanent(fmt.Errorf("@%s: %w", name, err))
		}
	}
	return args, nil
}

func (b *binder) value(name string) (Cell, error) {
	if kind, ok := ownNames[name]; ok {
		text, err := b.in.Lookup(name)
		return Cell{kind, []byte(text)}, err
	}
	if param, ok := b.in.Params[name]; ok {
		return Cell{tenantParam, []byte(param)}, nil
	}
	if b.params[name] {
		return Cell{}, errors.New("this is a param of other tenants, and this task's tenant has none")
	}
	if path, ok := strings.CutPrefix(name, "steps."); ok {
		if value := field(b.steps, path); value != nil {
			return cellOfJSON(value), nil
		}
		return Cell{}, errors.New("no step that this one comes directly after has that in its result")
	}
	if value := field(b.payload, name); value != nil {
		return cellOfJSON(value), nil
	}
	return Cell{}, errors.New("neither the tenant's params nor the payload has it (if @ is an operator here, put a space after it)")
}

func (b *binder) loadSteps(ctx context.Context) error {
	if b.steps != nil || b.in.Predecessors == nil {
		return nil
	}
	tasks, err := b.in.Predecessors(ctx)
	b.steps = map[string]json.RawMessage{}
	for _, t := range tasks {
		if t.Step != "" && t.Tenant == b.in.Tenant {
			// A name in SQL cannot hold a hyphen.
			b.steps[strings.ReplaceAll(t.Step, "-", "_")] = t.Result
		}
	}
	return err
}

// field follows a dotted path into an object. It returns nil if there is no such field.
func field(object map[string]json.RawMessage, path string) json.RawMessage {
	name, rest, deeper := strings.Cut(path, ".")
	if !deeper {
		return object[name]
	}
	var inner map[string]json.RawMessage
	if json.Unmarshal(object[name], &inner) != nil {
		return nil
	}
	return field(inner, rest)
}

// cellOfJSON converts a valid JSON value. A number keeps its digits.
func cellOfJSON(value json.RawMessage) Cell {
	value = bytes.TrimSpace(value)
	switch value[0] {
	case 'n':
		return Cell{}
	case 't', 'f':
		return Cell{Bool, value}
	case '{', '[':
		return Cell{JSON, value}
	case '"':
		var text string
		_ = json.Unmarshal(value, &text) // it is valid
		return Cell{Text, []byte(text)}
	}
	return Cell{Number, value}
}
