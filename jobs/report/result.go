package report

import "time"

// Result is the result of a report's task.
type Result struct {
	// File is the key in the files.Store. It is empty when Skipped.
	File string `json:"file,omitempty"`
	// Replica is the one whose disk has the file, where replicas share no storage.
	Replica string `json:"replica,omitempty"`
	// Name is what the file is called when it is downloaded or attached.
	Name        string `json:"name,omitempty"`
	ContentType string `json:"content_type,omitempty"`
	// Rows counts the rows of all sheets, without their headers.
	Rows  int64 `json:"rows"`
	Bytes int64 `json:"bytes"`
	// Skipped says that there were no rows and the job has "on_empty: skip":
	// there is no file, and nothing is to be delivered.
	Skipped bool `json:"skipped,omitempty"`
	// Covers is set for a task that no schedule made, since that shows no period of its own.
	Covers Span `json:"covers,omitzero"`
}

// Span is the slot and the period that a report was made for.
type Span struct {
	Slot        time.Time `json:"slot,omitzero"`
	PeriodStart time.Time `json:"period_start,omitzero"`
	PeriodEnd   time.Time `json:"period_end,omitzero"`
	Zone        string    `json:"zone"`
}
