package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/task"
)

// request is a task's payload, and what the analysis service is sent.
type request struct {
	Goal string   `json:"goal"`
	Rows [][]cell `json:"rows"`
}

// chart is the service's answer, and a task's result.
type chart struct {
	Title string `json:"title"`
	Bars  []bar  `json:"bars"`
	// By names what made it.
	By string `json:"by"`
}

type bar struct {
	Label string  `json:"label"`
	Value float64 `json:"value"`
}

func registerChart(d *dispatcher.Dispatcher, url string, gap time.Duration) *dispatcher.Job[request] {
	return dispatcher.Register(d, "chart", func(ctx context.Context, run *dispatcher.Run[request]) error {
		run.Progress("Asking the analysis service", 0, 0)
		c, err := analyse(ctx, url, run.Payload)
		if err != nil {
			return err
		}
		return run.SetResult(c)
	}, dispatcher.JobOptions{
		Rate:       dispatcher.Rate{Count: 1, Per: gap},         // for all users together
		SubmitRate: dispatcher.Rate{Count: 2, Per: time.Minute}, // for each user
		Downstream: "analysis",
		Timeout:    time.Minute,
		Retry:      dispatcher.RetryPolicy{Attempts: 3, GiveUpAfter: 10 * time.Minute},
	})
}

// analyse calls the service. The kind of its error tells weir whether to wait, retry or give up.
func analyse(ctx context.Context, url string, r request) (c chart, err error) {
	body, err := json.Marshal(r)
	if err != nil {
		return c, dispatcher.Permanent(err)
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return c, dispatcher.Permanent(errors.New("the analysis service's URL is not valid"))
	}
	post.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(post)
	if err != nil {
		// Users see a task's error, and the outer one quotes the URL.
		return c, dispatcher.Unavailable(fmt.Errorf("the analysis service did not answer: %w", errors.Unwrap(err)))
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, task.MaxPayload))
	if err != nil {
		return c, err
	}
	switch response.StatusCode {
	case http.StatusOK:
		err = json.Unmarshal(answer, &c)
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		err = dispatcher.Unavailable(errors.New("the analysis service is busy"))
	case http.StatusUnprocessableEntity:
		err = dispatcher.Permanent(errors.New(string(bytes.TrimSpace(answer))))
	default:
		err = fmt.Errorf("the analysis service answered %s", response.Status)
	}
	return c, err
}
