package forecast

import (
	"context"
	"errors"
	"time"

	"github.com/weir/weir/dispatcher/task"
)

// searchFactor is how many times MaxTasks the trials of one forecast may simulate.
const searchFactor = 4

var errOutOfWork = errors.New("out of work")

// search tries capacities, each in a simulation of its own.
type search struct {
	*scenario
	tasksLeft int
}

func (s *scenario) findCapacities(ctx context.Context, f *Forecast) error {
	search := search{s, searchFactor * s.MaxTasks}
	for i := range f.Lanes {
		lane := &f.Lanes[i]
		if len(lane.Deadlines) == 0 {
			continue
		}
		if err := search.least(ctx, lane); errors.Is(err, errOutOfWork) {
			notef(f, "The least capacity for lane %s was not found within the limit of work. Ask for a shorter range.", lane.Name)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// least takes more capacity never to make a run later. It doubles until the deadlines are met, then bisects.
func (s *search) least(ctx context.Context, lane *Lane) error {
	tooFew, enough := 0, lane.Capacity
	if lane.Missed() > 0 || lane.MaxCapacity != 0 {
		met, err := s.meets(ctx, lane.Name, task.MaxCapacity)
		if err != nil || !met {
			lane.Unmeetable = err == nil
			return err
		}
		for {
			if met, err = s.meets(ctx, lane.Name, enough); err != nil {
				return err
			} else if met {
				break
			}
			tooFew, enough = enough, min(2*enough, task.MaxCapacity)
		}
	}
	for enough-tooFew > 1 {
		middle := (tooFew + enough) / 2
		met, err := s.meets(ctx, lane.Name, middle)
		switch {
		case err != nil:
			return err
		case met:
			enough = middle
		default:
			tooFew = middle
		}
	}
	lane.LeastCapacity = enough
	return nil
}

func (s *search) meets(ctx context.Context, lane string, capacity int) (bool, error) {
	sim := s.simulation(s.tasksLeft, resize(lane, capacity, time.Time{}))
	sim.trial = sim.ledgers[lane]
	if err := sim.run(ctx); err != nil {
		return false, err
	}
	if s.tasksLeft = sim.work / workPerTask; sim.exhausted() {
		return false, errOutOfWork
	}
	outcome := sim.trial.close(sim.now, false)
	return outcome.Missed() == 0, nil
}
