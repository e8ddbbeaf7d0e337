package client

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"net/http"
	"strings"
	"time"

	"github.com/weir/weir/dispatcher/httpapi/wire"
	"github.com/weir/weir/dispatcher/task"
)

// deadAfter is the silence, of several keep-alives, after which a stream counts as broken.
const deadAfter = 4 * wire.KeepAlive

// Watch subscribes to the tasks that match a filter. The sequence yields each one
// whenever it changes, without payload or result. It ends quietly with ctx, and
// with task.ErrCutOff if the reader falls behind or the stream breaks: read what
// matters afresh, and watch again. It can be ranged over once.
func (c *Client) Watch(ctx context.Context, filter task.Filter) (iter.Seq2[task.Task, error], error) {
	response, err := c.send(ctx, http.MethodGet, "/v1/events", wire.FilterValues(filter), nil) //nolint:bodyclose // the sequence closes it, or the end of ctx
	if err != nil {
		return nil, err
	}
	return func(yield func(task.Task, error) bool) {
		defer response.Body.Close()
		lines := bufio.NewScanner(response.Body)
		lines.Buffer(nil, wire.MaxBatchBody)
		for {
			t, err := nextEvent(lines, response.Body)
			if ctx.Err() != nil || !yield(t, err) || err != nil {
				return
			}
		}
	}, nil
}

// nextEvent reads events as the server writes them: a name, then one line of data.
func nextEvent(lines *bufio.Scanner, stream io.Closer) (t task.Task, err error) {
	dead := time.AfterFunc(deadAfter, func() { stream.Close() })
	defer dead.Stop()
	for event := ""; lines.Scan(); dead.Reset(deadAfter) {
		field, value, _ := strings.Cut(lines.Text(), ": ")
		var problem wire.Problem
		switch {
		case field == "event":
			event = value
		case field != "data":
		case event == wire.EventTask:
			if err = json.Unmarshal([]byte(value), &t); err != nil {
				return task.Task{}, broken(err)
			}
			return t, nil
		case event == wire.EventError:
			if err = json.Unmarshal([]byte(value), &problem); err != nil {
				return t, broken(err)
			}
			return t, problem.Err()
		}
	}
	return t, broken(cmp.Or(lines.Err(), errors.New("the server closed it")))
}

func broken(cause error) error {
	return task.Errorf(task.ErrCutOff, "the stream of events broke: %v", cause)
}
