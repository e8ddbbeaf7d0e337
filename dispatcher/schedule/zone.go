package schedule

import (
	"fmt"
	"regexp"
	"sync"
	"time"
	_ "time/tzdata" // zones load on a machine that has no zone files
)

// zones caches by name. Only zones that exist are kept, which bounds it.
var zones sync.Map

// zoneName leaves out the other paths that a system's zone folder answers to, such
// as localtime, right/UTC and Europe//Berlin, which another replica may read differently.
var zoneName = regexp.MustCompile(`^[A-Z][\w+-]*(/[A-Z][\w+-]*)*$`)

// LoadZone returns the zone with an IANA name. It refuses "" and "Local",
// whose meaning would depend on the machine.
func LoadZone(name string) (*time.Location, error) {
	cached, _ := zones.Load(name)
	if zone, ok := cached.(*time.Location); ok {
		return zone, nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" || !zoneName.MatchString(name) {
		return nil, fmt.Errorf("%q is not a time zone; use an IANA name such as Europe/Berlin, Asia/Shanghai or UTC", name)
	}
	zones.Store(name, zone)
	return zone, nil
}

const (
	wholeDay      = 24 * time.Hour
	secondsPerDay = int64(wholeDay / time.Second)
)

// date is a day of the calendar, in no zone, counted from 1 January 1970.
type date int64

// dateOf returns the date that t shows in its own zone.
func dateOf(t time.Time) date {
	year, month, day := t.Date()
	return date(time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay)
}

func (d date) utc() time.Time { return time.Unix(int64(d)*secondsPerDay, 0).UTC() }

func (d date) monday() date { return d - date(d.utc().Weekday()+6)%7 }

func (d date) firstOfMonth() date { return d - date(d.utc().Day()-1) }

// at is [Clock.On] for a date.
func (d date) at(c Clock, zone *time.Location) time.Time {
	wall := d.utc().Add(time.Duration(c))
	// No offset is as long as a day, so these lie on either side of the answer.
	before, after := offsetAt(wall.Add(-wholeDay), zone), offsetAt(wall.Add(wholeDay), zone)
	t := wall.Add(-before).In(zone)
	if offsetAt(t, zone) == before {
		return t
	}
	if later := wall.Add(-after); offsetAt(later, zone) == after {
		return later.In(zone)
	}
	gapEnd, _ := t.ZoneBounds()
	return gapEnd
}

func offsetAt(t time.Time, zone *time.Location) time.Duration {
	_, seconds := t.In(zone).Zone()
	return time.Duration(seconds) * time.Second
}
