package core

// Sync changes nothing. It is done once the settings have been taken up in full.
type Sync struct{}

func (*Sync) apply(c *Core) bool { return c.schedules.adoption == nil }

// Configure replaces the settings. Waiting tasks keep their lane, priority and
// weight, and a lane that was removed drains with the settings that it had.
func (c *Core) Configure(now int64, config *Config) {
	c.now = now
	c.config = config
	c.revision++
	for _, name := range sortedKeys(config.Lanes) {
		l := c.lane(name)
		if l == nil {
			l = c.addLane(name)
		}
		l.LaneOptions = config.Lanes[name]
		c.resizeLane(l)
	}
	for name, d := range c.downstreams {
		d.configure(config.Downstreams[name])
	}
	for _, name := range sortedKeys(config.Downstreams) {
		c.downstream(name)
	}
	for _, name := range sortedKeys(config.Jobs) {
		c.job(name)
	}
	for _, j := range c.jobs {
		c.configureJob(j)
		c.wakeJob(j)
	}
	for t := range c.held {
		c.wakeTenant(t)
	}
	c.liftUnused()
	c.adopt(config.Plan)
}
