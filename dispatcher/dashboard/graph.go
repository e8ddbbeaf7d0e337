package dashboard

import (
	"cmp"
	"fmt"

	"github.com/weir/weir/dispatcher/task"
)

const (
	// maxNodes is the most children that are drawn. More are only counted and listed.
	maxNodes = 60

	nodeWidth, nodeHeight = 156, 52
	columnGap, rowGap     = 44, 14
	graphMargin           = 2
	// nodeLetters is how many fit across a node.
	nodeLetters = 17
)

// graph is a task's children, each to the right of those that it comes after.
type graph struct {
	Width, Height, NodeWidth, NodeHeight int
	Nodes                                []node
	// Edges are SVG paths.
	Edges []string
}

type node struct {
	ID          task.ID
	State       task.State
	Name, Label string
	X, Y        int
	Current     bool
}

// drawGraph lays out children, which are newest first. A task is always newer than its predecessors.
func drawGraph(children []task.Task, current task.ID) *graph {
	g := &graph{NodeWidth: nodeWidth, NodeHeight: nodeHeight}
	placed, columnOf, rows := map[task.ID]node{}, map[task.ID]int{}, map[int]int{}
	for i := len(children) - 1; i >= 0; i-- {
		child, column := &children[i], 0
		for _, id := range child.After {
			if earlier, drawn := columnOf[id]; drawn {
				column = max(column, earlier+1)
			}
		}
		name := cmp.Or(child.Step, child.Job)
		n := node{ID: child.ID, State: child.State, Name: name, Label: shorten(name, nodeLetters), Current: child.ID == current,
			X: graphMargin + column*(nodeWidth+columnGap), Y: graphMargin + rows[column]*(nodeHeight+rowGap)}
		for _, id := range child.After {
			if from, drawn := placed[id]; drawn {
				g.Edges = append(g.Edges, arrow(from, n))
			}
		}
		placed[n.ID], columnOf[n.ID] = n, column
		rows[column]++
		g.Nodes = append(g.Nodes, n)
		g.Width, g.Height = max(g.Width, n.X+nodeWidth+graphMargin), max(g.Height, n.Y+nodeHeight+graphMargin)
	}
	return g
}

// arrow runs level until the last gap, and bends there.
func arrow(from, to node) string {
	y0, y1, bend := from.Y+nodeHeight/2, to.Y+nodeHeight/2, to.X-columnGap/2
	return fmt.Sprintf("M%d,%dH%dC%d,%d %d,%d %d,%dh7m-5,-4l5,4l-5,4",
		from.X+nodeWidth, y0, to.X-columnGap, bend, y0, bend-7, y1, to.X-8, y1)
}
