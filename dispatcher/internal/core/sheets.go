package core

import "github.com/weir/weir/dispatcher/task"

// sheetRows is the most statuses on a sheet. More would save a store little, and
// one task that stays as it is keeps its whole sheet there.
const sheetRows = 32

// Sheet names one stored record of several tasks' statuses, since a store's work goes
// by records more than by bytes. A task's status is on the last sheet that lists it.
// A sheet is written once, and deleted when it is the last for no task.
type Sheet struct {
	Number uint64
	// Tasks has the Seq of each task. No new task takes one that a stored sheet lists.
	Tasks []uint64
	// current counts the tasks that it is the last for. Only the core touches it.
	current int
}

// NewSheet is a sheet to store. Rows has the place in Changes.Tasks of each of its tasks.
type NewSheet struct {
	*Sheet
	Rows [sheetRows]int32
}

// sheeter puts the statuses of one commit on sheets. Tasks in the same state share
// them, as they tend to move on together.
type sheeter struct {
	c   *Core
	out *Changes
	// open has one more than the place in out.Sheets of each state's sheet with room.
	open [task.Skipped + 1]int
}

// add takes the task that is about to be appended to out.Tasks.
func (s *sheeter) add(t *Task) {
	open, room := &s.open[t.State], min(sheetRows, len(s.c.pending.tasks)-len(s.out.Tasks))
	if len(t.Attempts) > 0 {
		// Their errors can be long, and no other task should keep them stored.
		open, room = new(int), 1
	}
	if *open == 0 {
		s.c.sheets++
		s.out.Sheets = append(s.out.Sheets, NewSheet{Sheet: &Sheet{Number: s.c.sheets, Tasks: make([]uint64, 0, room)}})
		*open = len(s.out.Sheets)
	}
	sheet := &s.out.Sheets[*open-1]
	sheet.Rows[len(sheet.Tasks)] = int32(len(s.out.Tasks))
	if sheet.Tasks = append(sheet.Tasks, t.Seq); len(sheet.Tasks) == sheetRows {
		*open = 0
	}
	s.c.leaveSheet(t)
	t.joinSheet(sheet.Sheet)
}

func (t *Task) joinSheet(sheet *Sheet) {
	t.sheet = sheet
	sheet.current++
}

func (c *Core) leaveSheet(t *Task) {
	if sheet := t.sheet; sheet != nil {
		t.sheet = nil
		if sheet.current--; sheet.current == 0 {
			c.pending.spent = append(c.pending.spent, sheet)
		}
	}
}
