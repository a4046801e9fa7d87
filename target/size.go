package target

// Auto leaves a number of teams or threads to the device.
const Auto = 0

// Loop says that the kernel is a loop of n iterations, which it divides with [Thread.Share]: `teams
// distribute parallel for`. The device chooses suitable numbers of teams and threads, unless
// [Teams] or [Threads] gives them.
func Loop(n int) Clause { return option(loopClause, max(n, 0), nil) }

// Teams is num_teams: the kernel runs in n teams, or in as many as the device allows.
// Teams run in any order, and must not wait for each other.
func Teams(n int) Clause { return count(teamsClause, n) }

// Threads is num_threads: the kernel runs in n threads of each team, or in as many as
// the thread limit allows. They run at the same time, and may meet at a barrier.
func Threads(n int) Clause { return count(threadsClause, n) }

// ThreadLimit is thread_limit: no team has more than n threads.
func ThreadLimit(n int) Clause { return count(limitClause, n) }

// count returns a clause with a number, which must not be negative.
func count(kind clauseKind, n int) Clause {
	if n < 0 {
		return bad("%v(%d) is negative", kind, n)
	}
	return option(kind, n, nil)
}

// A launchSize is what the clauses of a launch ask for.
type launchSize struct {
	iterations, teams, threads, limit int
	hasLoop, hasTeams, hasThreads     bool
}

func (s *launchSize) set(kind clauseKind, n int) {
	switch kind {
	case loopClause:
		s.iterations, s.hasLoop = n, true
	case teamsClause:
		s.teams, s.hasTeams = n, true
	case threadsClause:
		s.threads, s.hasThreads = n, true
	case limitClause:
		s.limit = n
	}
}

// chooseLaunchSize sets the numbers of teams and threads for device d. They depend only on the
// clauses, the settings and the device, which makes reductions repeatable.
func (k *kernelRun) chooseLaunchSize(d *Device) {
	s, l := &k.size, &k.launch
	info, settings := &d.info, &d.runtime.settings
	k.runsOn = d
	k.threadLimit = max(info.MaxThreads, 1)
	if l.Function != nil {
		k.threadLimit = min(k.threadLimit, l.Function.MaxThreads())
	}
	if s.limit != Auto {
		k.threadLimit = min(k.threadLimit, s.limit)
	} else if settings.TeamsThreadLimit > 0 {
		k.threadLimit = min(k.threadLimit, settings.TeamsThreadLimit)
	}
	if k.gpu != nil {
		k.measureArena()
	}
	l.Teams, l.Threads = 1, 1
	l.Iterations = s.iterations
	if s.hasLoop || s.hasTeams {
		switch {
		case s.teams != Auto:
			l.Teams = s.teams
		case settings.NumTeams > 0:
			l.Teams = settings.NumTeams
		// Aim for one iteration in each thread, even if the teams are small.
		case s.hasLoop && k.gpu != nil:
			l.Teams = min(info.Teams*k.oversubscription(), (s.iterations-1)/k.threads(s.threads)+1)
		case s.hasLoop:
			l.Teams = min(info.Teams, (s.iterations-1)/max(s.threads, info.Threads, 1)+1)
		default:
			l.Teams = info.Teams
		}
		l.Teams = max(min(l.Teams, info.MaxTeams), 1)
	}
	if s.hasThreads {
		l.Threads = k.threads(s.threads)
	} else if s.hasLoop {
		l.Threads = max(min(info.Threads, k.threadLimit), 1)
	}
	if k.gpu != nil {
		k.adjustGPULaunch()
	}
	if l.Function != nil {
		return
	}
	if l.Teams > cap(k.teams) {
		k.teams = make([]Thread, l.Teams)
	}
	k.teams = k.teams[:l.Teams]
}

// threads returns how many threads a team gets if it asks for n.
func (k *kernelRun) threads(n int) int {
	if info := &k.runsOn.info; n == Auto && k.launch.Function != nil {
		n = max(info.Threads, 1)
	} else if n == Auto {
		n = max(info.Threads, info.Cores/k.launch.Teams, 1)
	}
	return min(n, k.threadLimit)
}
