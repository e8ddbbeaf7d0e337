package httpapi

import (
	"github.com/weir/weir/dispatcher/forecast"
	"github.com/weir/weir/dispatcher/httpapi/access"
)

func (s *server) forecastRoute(forecaster *forecast.Forecaster) {
	s.handle(route{id: "get-forecast", pattern: "GET /v1/forecast", summary: "Forecast each lane's load", need: access.Observe, query: []param{
		{name: "from", doc: "The start, in RFC 3339. Left out, it is now, with the tasks that are waiting."},
		{name: "to", doc: "The end: 24 hours after the start, and 31 days at most."},
		{name: "capacity", doc: "What if every lane had this capacity (8), or one lane (core=8)?", repeats: true},
		{name: "jitter", doc: "What if every schedule had this jitter?"},
		{name: "duration", doc: "How long jobs with no recorded runs take (30s), or one job, whatever its record (report=30s).", repeats: true},
	}}, func(c *call, _ none) (*forecast.Forecast, error) {
		options, err := forecast.ParseOptions(c.query)
		if err != nil {
			return nil, err
		}
		return forecaster.Forecast(c, options)
	})
}
