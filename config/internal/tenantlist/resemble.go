package tenantlist

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/weir/weir/config/internal/table"
)

// Resembles returns the setting that the column of a param may have been meant for, or "".
func Resembles(param string, schedules []string) string {
	key := table.Key(param)
	if slices.Contains([]string{"tz", "zone", "tzname", "timezonename", "timezoneid"}, key) {
		return "timezone"
	}
	titles := []string{"timezone", "calendar", "share", "max_running", "schema", "source"}
	for _, schedule := range schedules {
		for _, setting := range overridable {
			titles = append(titles, schedule+"."+setting)
		}
	}
	nearest, least := "", 3
	for _, title := range titles {
		other := strings.ReplaceAll(table.Key(title), ".", "")
		// Two slips make other words, such as state of share, unless two letters have changed places.
		if d := levenshtein.ComputeDistance(key, other); d < least && (d < 2 || strings.HasPrefix(key, other[:1]) && slices.Equal(letters(key), letters(other))) {
			nearest, least = title, d
		}
	}
	return nearest
}

func letters(word string) []rune { return slices.Sorted(slices.Values([]rune(word))) }
