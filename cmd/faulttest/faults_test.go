package faulttest

import (
	"net/url"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/dispatcher/dispatchertest/testserver"
	"github.com/weir/weir/dispatcher/task"
)

// A fault breaks something and mends it. The fleet is calm before it.
type fault struct {
	name    string
	inflict func(*fleet)
}

var (
	killLeader     = fault{"SIGKILL of the leader", (*fleet).killLeader}
	killFollower   = fault{"SIGKILL of a follower", (*fleet).killFollower}
	freezeLeader   = fault{"SIGSTOP past the lease", (*fleet).freezeLeader}
	freezeTooLong  = fault{"SIGSTOP past orphan_after", (*fleet).freezeTooLong}
	rollOut        = fault{"rolling restart", (*fleet).rollOut}
	cutLeader      = fault{"leader's link cut", breakLink(task.Leader, (*testserver.Proxy).Cut)}
	cutFollower    = fault{"follower's link cut", breakLink(task.Follower, (*testserver.Proxy).Cut)}
	silentLeader   = fault{"leader's link silent", breakLink(task.Leader, (*testserver.Proxy).Silence)}
	silentFollower = fault{"follower's link silent", breakLink(task.Follower, (*testserver.Proxy).Silence)}
	oneWayLeader   = fault{"leader's link one-way", breakLink(task.Leader, (*testserver.Proxy).DropReplies)}
	oneWayFollower = fault{"follower's link one-way", breakLink(task.Follower, (*testserver.Proxy).DropReplies)}
	slowLink       = fault{"slow link", (*fleet).slowLink}
	restartRedis   = fault{"Redis restart", (*fleet).restartRedis}
	flushRedis     = fault{"FLUSHALL", func(f *fleet) { f.order(f.primary, "flushall") }}
	fillRedis      = fault{"full Redis", (*fleet).fillRedis}
	failOver       = fault{"failover", (*fleet).failOver}
)

// quick is short enough for a test, and leaves a busy machine some room.
var quick = timing{Lease: time.Second, OrphanAfter: 5 * time.Second, Grace: 2500 * time.Millisecond}

// setUps run side by side. The short form inflicts once; a soak draws from once and also.
var setUps = []struct {
	name       string
	redis      func(*fleet)
	timing     timing
	once, also []fault
}{
	{"defaults", single, timing{}, []fault{killLeader, killLeader, rollOut}, []fault{killFollower, freezeLeader, flushRedis}},
	{"processes", single, quick, []fault{killLeader, killFollower, freezeLeader, freezeTooLong}, []fault{rollOut}},
	{"leader's link", single, quick, []fault{cutLeader, silentLeader, oneWayLeader}, []fault{slowLink, killLeader, flushRedis}},
	{"follower's link", single, quick, []fault{cutFollower, silentFollower, oneWayFollower, slowLink}, []fault{killFollower, restartRedis}},
	{"Valkey with an ACL", valkey, quick, []fault{restartRedis, flushRedis, fillRedis, rollOut}, []fault{killLeader}},
	{"Sentinel", sentinel, quick, []fault{failOver, killLeader}, []fault{freezeLeader, flushRedis}},
	{"Cluster", cluster, quick, []fault{failOver, killLeader}, []fault{freezeLeader, flushRedis}},
}

func TestReplicasKeepThePromisesUnderFaults(t *testing.T) {
	t.Parallel()
	for _, s := range setUps {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			f := &fleet{t: t, timing: s.timing}
			s.redis(f)
			f.launch()
			faults := slices.Clone(s.once)
			for choice := slices.Concat(s.once, s.also); len(faults)*len(setUps) < *soak; {
				faults = append(faults, choice[f.random.IntN(len(choice))])
			}
			f.random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
			for _, fault := range faults {
				f.hold(0, 500*time.Millisecond)
				t.Log(time.Now().Format(time.StampMilli), "fault:", fault.name)
				fault.inflict(f)
				f.awaitCalm()
			}
			f.judge()
			f.judgeResumption()
		})
	}
}

const afterDeath, afterStop = "a leader's death", "a clean stop"

var resumeWithin = map[string]time.Duration{afterDeath: 7 * time.Second, afterStop: time.Second}

// judgeResumption allows for a busy machine: a soak goes by the median, and the short form by its best try.
func (f *fleet) judgeResumption() {
	for cause, times := range f.resumed {
		slices.Sort(times)
		median := times[(len(times)-1)/2]
		f.t.Logf("dispatch resumed after %s: median %s, worst %s, of %d", cause, median.Round(time.Millisecond), slices.Max(times).Round(time.Millisecond), len(times))
		judged := median
		if *soak == 0 {
			judged = times[0]
		}
		if f.timing == (timing{}) && judged > resumeWithin[cause] {
			f.t.Errorf("that is longer than %s", resumeWithin[cause])
		}
	}
}

// hold lets a random time pass, which is part of a fault and not a wait for anything.
func (f *fleet) hold(least, most time.Duration) {
	pause(f.t.Context(), least+time.Duration(f.random.Int64N(int64(most-least))))
}

func (f *fleet) killLeader() {
	m, at := f.pick(task.Leader), time.Now()
	f.kill(m)
	f.resumed[afterDeath] = append(f.resumed[afterDeath], f.awaitSuccessor(m).Sub(at))
	f.replace(m)
}

func (f *fleet) killFollower() {
	m := f.pick(task.Follower)
	f.kill(m)
	f.hold(0, time.Second)
	f.replace(m)
}

func (f *fleet) freezeLeader() {
	m, at := f.pick(task.Leader), time.Now()
	m.signal(syscall.SIGSTOP)
	f.awaitSuccessor(m)
	f.thaw(m, at)
}

func (f *fleet) freezeTooLong() {
	var m *member
	f.await("an endless task", func() bool {
		m = f.members[f.random.IntN(len(f.members))]
		return len(f.endlessOn(m)) > 0
	})
	at := time.Now()
	m.signal(syscall.SIGSTOP)
	f.await("its permits to be used elsewhere", func() bool {
		elsewhere := 0
		for _, other := range f.members {
			if other != m {
				elsewhere += len(f.endlessOn(other))
			}
		}
		return elsewhere == capacities[endless]
	})
	f.stale = append(f.stale, f.endlessOn(m)...)
	f.thaw(m, at)
}

// thaw wakes a process. If it slept too long, what it runs until it has rejoined is the one exception to the promises.
func (f *fleet) thaw(m *member, frozen time.Time) {
	m.signal(syscall.SIGCONT)
	thawed := time.Now()
	if f.timing.OrphanAfter == 0 || thawed.Sub(frozen) < f.timing.OrphanAfter*9/10 {
		return
	}
	f.await("the thawed replica to rejoin", func() bool { return f.of(m).acknowledged.After(thawed.Add(f.timing.Lease)) })
	for _, r := range f.runs {
		if r.Pid == m.pid() && r.overlaps(span{frozen, thawed.Add(f.timing.Lease)}) {
			r.excused = true
		}
	}
}

func (f *fleet) rollOut() {
	from := time.Now()
	for waiting := slices.Clone(f.members[:]); len(waiting) > 0; {
		// The leader goes first each time, for as many hand-overs as there can be.
		i := max(0, slices.IndexFunc(waiting, func(m *member) bool { return f.of(m).Role == task.Leader }))
		m, at := waiting[i], time.Now()
		waiting = slices.Delete(waiting, i, i+1)
		if m.signal(syscall.SIGTERM); f.of(m).Role == task.Leader {
			f.resumed[afterStop] = append(f.resumed[afterStop], f.awaitSuccessor(m).Sub(at))
		}
		f.awaitExit(m)
		f.replace(m)
		f.awaitCalm()
	}
	during := span{from, time.Now()}
	f.rollouts = append(f.rollouts, during)
	// The next fault must not catch what began under this one.
	f.await("the tasks of the rollout to end", func() bool {
		return !slices.ContainsFunc(f.runs, func(r *run) bool { return r.Job == brief && r.until.IsZero() && r.overlaps(during) })
	})
}

// breakLink breaks one replica's link for about a lease, or for longer than orphan_after.
func breakLink(role task.Role, how func(*testserver.Proxy)) func(*fleet) {
	return func(f *fleet) {
		m := f.pick(role)
		defer m.link.Heal()
		if how(m.link); role == task.Leader {
			f.awaitSuccessor(m)
		}
		least := time.Duration(f.random.IntN(2)) * f.timing.OrphanAfter
		f.hold(least, least+2*f.timing.Lease)
	}
}

func (f *fleet) slowLink() {
	m := f.members[f.random.IntN(len(f.members))]
	m.link.Delay(time.Duration(50+f.random.IntN(400)) * time.Millisecond)
	f.hold(2*time.Second, 4*time.Second)
	m.link.Heal()
}

func (f *fleet) restartRedis() {
	f.primary.Kill()
	f.hold(0, f.timing.OrphanAfter*3/2)
	check(f.t, f.primary.Start())
}

func (f *fleet) fillRedis() {
	f.order(f.primary, "config", "set", "maxmemory", "1")
	f.await("every replica to know", func() bool { return f.all(func(h history) bool { return h.Full }) })
	f.await("the brief tasks that were accepted to drain", func() bool { return len(f.unfinished()) <= capacities[endless]+1 })
	f.order(f.primary, "config", "set", "maxmemory", "0")
}

func (f *fleet) failOver() {
	f.primary.Kill()
	f.primary, f.standby = f.standby, f.primary
	f.await("Redis to fail over", func() bool { return strings.Contains(f.redis(f.primary, "info", "replication"), "role:master") })
	since := time.Now()
	f.await("work on the new primary", func() bool { return f.all(func(h history) bool { return h.acknowledged.After(since) }) })
	check(f.t, f.standby.Start())
	if strings.Contains(f.url, "sentinel") {
		// Sentinel would do this too, but takes many seconds over it.
		f.redis(f.standby, "replicaof", "127.0.0.1", f.primary.Port())
	}
	f.await("the old primary to be in step", func() bool {
		return strings.Contains(f.redis(f.standby, "info", "replication"), "master_link_status:up")
	})
}

func single(f *fleet) {
	f.primary = testserver.NewRedis(f.t)
	f.url = f.primary.URL()
}

// valkey has the user that docs/stores.md describes.
func valkey(f *fleet) {
	f.primary = testserver.NewValkey(f.t, strings.Fields("--user weir on >secret ~{weir}:* +@read +@write +@scripting +@connection +time +info")...)
	f.url = "redis://weir:secret@" + f.primary.Addr()
}

func sentinel(f *fleet) {
	r := testserver.NewSentinel(f.t)
	f.primary, f.standby, f.url = r.Primary, r.Replica, r.URL
	// After a try that finds no replica fit, Sentinel waits twice this long.
	client := redis.NewSentinelClient(&redis.Options{Addr: must(url.Parse(r.URL))(f.t).Host})
	defer client.Close()
	check(f.t, client.Set(f.t.Context(), "weir", "failover-timeout", "5000").Err())
}

func cluster(f *fleet) {
	r := testserver.NewCluster(f.t)
	f.primary, f.standby, f.url = r.Primary, r.Replica, r.URL
}

func replaceHost(t *testing.T, address, host string) string {
	u := must(url.Parse(address))(t)
	u.Host = host
	return u.String()
}
