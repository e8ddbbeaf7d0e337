package report

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/xuri/excelize/v2"

	"github.com/weir/weir/jobs/source"
)

// maxLevelLabels is how many labels fit side by side under a chart.
const maxLevelLabels = 6

var chartKinds = map[string]excelize.ChartType{
	"column": excelize.Col, "bar": excelize.Bar, "line": excelize.Line, "area": excelize.Area, "pie": excelize.Pie,
}

func (c Chart) kind() (excelize.ChartType, bool) {
	kind, ok := chartKinds[strings.ToLower(cmp.Or(c.Type, "column"))]
	return kind, ok
}

// addChart draws the sheet's chart to the right of its rows.
func (s *worksheet) addChart(book *excelize.File) error {
	x, ys, err := s.chartColumns()
	if err != nil {
		return err
	}
	kind, _ := s.Chart.kind()
	varyColors := kind == excelize.Pie
	chart := &excelize.Chart{Type: kind, VaryColors: &varyColors, Dimension: excelize.ChartDimension{Width: 720, Height: 400}}
	labels := excelize.Font{Color: "404040"}
	chart.XAxis = excelize.ChartAxis{Font: labels, NumFmt: excelize.ChartNumFmt{CustomNumFmt: timeFormats[s.kinds[x]]}}
	if s.rows > maxLevelLabels && kind != excelize.Bar {
		chart.XAxis.Alignment.TextRotation = -45
	}
	chart.YAxis = excelize.ChartAxis{Font: labels, MajorGridLines: true}
	chart.Title.Paragraph = []excelize.RichTextRun{{Text: cmp.Or(s.Chart.Title, s.Name)}}
	for _, y := range ys {
		if s.tooLong[y] {
			return fmt.Errorf("column %q has numbers of more than 15 digits, which Excel would draw as zero; round them in the query", s.columns[y])
		}
		chart.Series = append(chart.Series, excelize.ChartSeries{
			Name:       s.span(y, 1, 1),
			Categories: s.span(x, 2, s.rows+1),
			Values:     s.span(y, 2, s.rows+1),
		})
	}
	corner, err := excelize.CoordinatesToCellName(len(s.columns)+2, 2)
	if err != nil {
		return err
	}
	return book.AddChart(s.Name, corner, chart)
}

// chartColumns returns the indexes of the labels and of the series.
func (s *worksheet) chartColumns() (x int, ys []int, err error) {
	find := func(name string) int {
		at := slices.Index(s.columns, name)
		if at < 0 {
			err = fmt.Errorf("the query has no column %q, only %q", name, s.columns)
		}
		return at
	}
	if s.Chart.X != "" {
		x = find(s.Chart.X)
	}
	for _, name := range s.Chart.Y {
		ys = append(ys, find(name))
	}
	for i, kind := range s.kinds {
		if len(s.Chart.Y) == 0 && kind == source.Number && i != x {
			ys = append(ys, i)
		}
	}
	if len(ys) == 0 && err == nil {
		err = errors.New(`no column besides the labels holds numbers; name the ones to draw in "y"`)
	}
	return x, ys, err
}

// span returns a reference to some rows of one column.
func (s *worksheet) span(column, from, to int) string {
	letters, _ := excelize.ColumnNumberToName(column + 1) // the column was written, so it is in range
	return fmt.Sprintf("'%s'!$%s$%d:$%[2]s$%[4]d", strings.ReplaceAll(s.Name, "'", "''"), letters, from, to)
}
