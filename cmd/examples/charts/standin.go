package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// standIn is not a real analysis service. It only adds up the column that the goal
// names, by the first column. Like a real one it is slow, and refuses hasty callers.
type standIn struct {
	gap, takes time.Duration

	mu   sync.Mutex
	last time.Time
}

func newStandIn(gap, takes time.Duration) *standIn { return &standIn{gap: gap, takes: takes} }

func (s *standIn) allow() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.last) < s.gap*9/10 { // requests do not all travel equally fast
		return false
	}
	s.last = time.Now()
	return true
}

func (s *standIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !s.allow() {
		http.Error(w, "too many requests", http.StatusTooManyRequests)
		return
	}
	var asked request
	if err := json.NewDecoder(r.Body).Decode(&asked); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	time.Sleep(s.takes)
	if c, err := addUp(asked); err != nil {
		http.Error(w, err.Error(), http.StatusUnprocessableEntity)
	} else {
		_ = json.NewEncoder(w).Encode(c) // the caller notices an answer that is cut short
	}
}

func addUp(r request) (chart, error) {
	top, column := findHeading(r)
	if column < 0 {
		return chart{}, errors.New("the goal names no column of the sheet; use the heading of a column of numbers")
	}
	labels := slices.IndexFunc(r.Rows[top], filled)
	c := chart{Title: r.Rows[top][column].Text + " by " + r.Rows[top][labels].Text, By: "a local stand-in, not a real analysis service"}
	for i := top + 1; i < len(r.Rows); i++ {
		row := r.Rows[i]
		if column >= len(row) || row[column].Value == "" {
			continue
		}
		value, err := strconv.ParseFloat(row[column].Value, 64)
		if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
			return chart{}, fmt.Errorf("row %d has %.40q under %s, which is not a number", i+1, row[column].Text, r.Rows[top][column].Text)
		}
		if at := slices.IndexFunc(c.Bars, func(b bar) bool { return b.Label == row[labels].Text }); at >= 0 {
			c.Bars[at].Value += value
		} else {
			c.Bars = append(c.Bars, bar{row[labels].Text, value})
		}
	}
	if len(c.Bars) == 0 {
		return chart{}, fmt.Errorf("there are no numbers under %s", r.Rows[top][column].Text)
	}
	return c, nil
}

func filled(c cell) bool { return c.Text != "" }

// findHeading returns the first row with a heading that the goal names, and the longest such heading.
// A row's first cell does not count: it is a title, or it heads the labels.
func findHeading(r request) (top, column int) {
	goal := strings.ToLower(r.Goal)
	for top, row := range r.Rows {
		column, longest := -1, 0
		for i := slices.IndexFunc(row, filled) + 1; i < len(row); i++ {
			if heading := strings.ToLower(row[i].Text); len(heading) > longest && strings.Contains(goal, heading) {
				column, longest = i, len(heading)
			}
		}
		if column >= 0 {
			return top, column
		}
	}
	return -1, -1
}
