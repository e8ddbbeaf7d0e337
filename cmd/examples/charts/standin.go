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

	"golang.org/x/text/unicode/norm"
)

// standIn is not a real analysis service. It only adds up the column that the goal
// names, by another. Like a real one it is slow, and refuses hasty callers.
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
	top, labels, values := findColumns(r)
	if top < 0 {
		return chart{}, errors.New("the goal names no column of the sheet; use the heading of a column of numbers")
	}
	heading := r.Rows[top][values].Text
	c := chart{Title: heading + " by " + r.Rows[top][labels].Text, By: "a local stand-in, not a real analysis service"}
	places := map[string]int{}
	for i := top + 1; i < len(r.Rows); i++ {
		label, amount := at(r.Rows[i], labels).Text, at(r.Rows[i], values)
		if amount.Value == "" || fold(label) == "total" {
			continue
		}
		value, ok := amount.number()
		if !ok {
			return chart{}, fmt.Errorf("row %d has %.40q under %s, which is not a number", i+1, amount.Text, heading)
		}
		if _, seen := places[fold(label)]; !seen {
			places[fold(label)], c.Bars = len(c.Bars), append(c.Bars, bar{Label: label})
		}
		c.Bars[places[fold(label)]].Value += value
	}
	if len(c.Bars) == 0 {
		return chart{}, fmt.Errorf("there are no numbers under %s", heading)
	}
	return c, nil
}

// findColumns finds the first row of headings of which the goal names one. The values
// are in a named column, if possible one with numbers. The labels are in another, if possible named too.
func findColumns(r request) (top, labels, values int) {
	goal := fold(r.Goal)
	for top, row := range r.Rows {
		var numeric, named, others []int
		for i, heading := range row {
			hasNumber := func(below []cell) bool { _, ok := at(below, i).number(); return ok }
			switch name := fold(heading.Text); {
			case name == "":
			case !strings.Contains(goal, name):
				others = append(others, i)
			case slices.ContainsFunc(r.Rows[top+1:], hasNumber):
				numeric = append(numeric, i)
			default:
				named = append(named, i)
			}
		}
		// "Sales by year" names its values first.
		byMention := func(a, b int) int {
			return strings.Index(goal, fold(row[a].Text)) - strings.Index(goal, fold(row[b].Text))
		}
		slices.SortStableFunc(numeric, byMention)
		slices.SortStableFunc(named, byMention)
		if ranked := slices.Concat(numeric, named, others); len(ranked) > max(1, len(others)) {
			return top, ranked[1], ranked[0]
		}
	}
	return -1, 0, 0
}

func at(row []cell, column int) cell {
	if column < len(row) {
		return row[column]
	}
	return cell{}
}

func (c cell) number() (float64, bool) {
	n, err := strconv.ParseFloat(c.Value, 64)
	return n, err == nil && !math.IsNaN(n) && !math.IsInf(n, 0)
}

// fold makes the ways to type one word equal.
func fold(text string) string {
	return strings.TrimRight(strings.ToLower(norm.NFKC.String(text)), ".:")
}
