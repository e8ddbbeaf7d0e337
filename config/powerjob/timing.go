package powerjob

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/dispatcher/schedule"
	"github.com/weir/weir/dispatcher/schedule/cron"
	"github.com/weir/weir/dispatcher/task"
)

// lastMillisecond is the end of the year 9998, so that any zone prints four digits.
const lastMillisecond = 253370764799999

var (
	weekdays = map[number]string{1: "mon", 2: "tue", 3: "wed", 4: "thu", 5: "fri", 6: "sat", 7: "sun"}
	units    = map[string]time.Duration{
		"NANOSECONDS": time.Nanosecond, "MICROSECONDS": time.Microsecond, "MILLISECONDS": time.Millisecond,
		"SECONDS": time.Second, "MINUTES": time.Minute, "HOURS": time.Hour, "DAYS": 24 * time.Hour,
	}
)

func (e *entry) convertTiming() {
	// PowerJob fires on the dot, and lets runs overlap unless it has a limit.
	s := &scheduleYAML{Job: text(e.name), Jitter: "0s", Overlap: "allow"}
	if e.from.MaxInstanceNum == 1 {
		s.Overlap = "skip"
	}
	e.disabled = e.from.Status.is("DISABLE", 2) || e.from.Enable != nil && !*e.from.Enable
	expression := strings.TrimSpace(string(e.from.TimeExpression))
	var err error
	switch kind := e.from.TimeExpressionType; {
	case kind.is("CRON", 2):
		err = convertCron(s, expression)
	case kind.is("FIXED_RATE", 3):
		if s.Every, err = e.milliseconds(expression); err == nil {
			e.warn("every counts from the Unix epoch, not from when the job was enabled")
		}
	case kind.is("FIXED_DELAY", 4):
		s.Overlap = ""
		s.FixedDelay, err = e.milliseconds(expression)
	case kind.is("DAILY_TIME_INTERVAL", 11):
		err = e.convertDaily(s, expression)
	case kind.is("API", 1):
		err = errors.New("a call started it; have the caller use POST /v1/tasks")
	case kind.is("WORKFLOW", 5):
		err = errors.New("a workflow started it; the file does not hold that, so write a job of type workflow")
	default:
		err = fmt.Errorf("timeExpressionType %.40q is unknown", kind)
	}
	if err == nil {
		err = e.convertLifecycle(s)
	}
	switch {
	case err != nil && e.disabled:
		e.warn("it is disabled in PowerJob but can be submitted here, and has no schedule: %v", err)
		return
	case err != nil:
		e.warn("it has no schedule: %v", err)
		return
	case e.disabled:
		e.warn("it is disabled in PowerJob, so its schedule is commented out")
	case e.from.Status == "":
		e.warn("a single job's export says enabled even for a disabled job; check that it should run")
	}
	e.schedule = s
}

func convertCron(s *scheduleYAML, expression string) error {
	parsed, err := cron.Parse(expression, cron.PowerJob)
	if err != nil {
		return err
	}
	if parsed.Never() {
		return fmt.Errorf("cron expression %q names no date that exists", parsed)
	}
	// Quartz is the better known, and differs only where both day fields are restricted.
	s.Cron, s.Dialect = text(parsed.String()), cron.Quartz
	if _, err := cron.Parse(expression, cron.Quartz); err != nil {
		s.Dialect = cron.PowerJob
	}
	return nil
}

func (e *entry) milliseconds(expression string) (string, error) {
	count, err := strconv.ParseInt(expression, 10, 64)
	if err != nil || count < 1 {
		return "", fmt.Errorf("%.40q is not a number of milliseconds", expression)
	}
	return e.interval(span(number(count), time.Millisecond)), nil
}

func (e *entry) interval(wanted time.Duration) string {
	interval := max(wanted.Round(time.Millisecond), time.Second)
	if interval != wanted {
		e.warn("its interval of %s is finer than weir's, and becomes %s", wanted, interval)
	}
	return task.Duration(interval).String()
}

func (e *entry) convertDaily(s *scheduleYAML, expression string) error {
	var daily struct {
		Interval                                   number
		IntervalUnit, StartTimeOfDay, EndTimeOfDay string
		DaysOfWeek                                 []number
	}
	if err := json.Unmarshal([]byte(expression), &daily); err != nil {
		return fmt.Errorf("its daily interval %.200q cannot be read", expression)
	}
	unit, known := units[strings.ToUpper(cmp.Or(daily.IntervalUnit, "SECONDS"))]
	if !known || daily.Interval < 1 {
		return fmt.Errorf("%d %.40s is not an interval", daily.Interval, daily.IntervalUnit)
	}
	start, startErr := schedule.ParseClock(daily.StartTimeOfDay)
	end, endErr := schedule.ParseClock(daily.EndTimeOfDay)
	if startErr != nil || endErr != nil || end < start {
		return fmt.Errorf("%.40q to %.40q is not a part of one day", daily.StartTimeOfDay, daily.EndTimeOfDay)
	}
	for _, day := range daily.DaysOfWeek {
		if weekdays[day] == "" {
			return fmt.Errorf("%d is not a day of the week", day)
		}
		s.Days = append(s.Days, weekdays[day])
	}
	interval := span(daily.Interval, unit)
	switch {
	case interval > 24*time.Hour:
		return fmt.Errorf("a daily window cannot have an interval of %s; write a cron for it", task.Duration(interval))
	case start == end:
		s.At = []text{text(start.String())}
	default:
		s.Every, s.Window = e.interval(interval), text(schedule.Window{Start: start, End: end}.String())
	}
	return nil
}

func (e *entry) convertLifecycle(s *scheduleYAML) error {
	var life struct{ Start, End number }
	if e.from.Lifecycle != "" && json.Unmarshal([]byte(e.from.Lifecycle), &life) != nil {
		e.warn("its lifecycle cannot be read, so, as in PowerJob, it has no start or end")
		return nil
	}
	if life.End > 0 && life.End <= life.Start {
		return errors.New("its lifecycle ends before it starts")
	}
	format := func(at number) text {
		if at <= 0 {
			return ""
		}
		return text(time.UnixMilli(min(int64(at), lastMillisecond)).In(e.file.zone).Format(time.RFC3339Nano))
	}
	s.StartAt, s.EndAt = format(life.Start), format(life.End)
	return nil
}
