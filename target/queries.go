package target

// Inside a directive's region, and in the functions that the region calls, ompgo rewrites calls of
// these functions to ask the running [Thread]. Anywhere else, and under the plain go command, they
// give the answers of a serial program.

// TeamNum is omp_get_team_num, for code with directives.
func TeamNum() int { return 0 }

// NumTeams is omp_get_num_teams, for code with directives.
func NumTeams() int { return 1 }

// ThreadNum is omp_get_thread_num, for code with directives.
func ThreadNum() int { return 0 }

// NumThreads is omp_get_num_threads, for code with directives.
func NumThreads() int { return 1 }

// TeamThreadLimit is omp_get_thread_limit, for code with directives.
func TeamThreadLimit() int { return 1 }

// IsInitialDevice is omp_is_initial_device, for code with directives.
func IsInitialDevice() bool { return true }

// DeviceNum is omp_get_device_num, for code with directives.
func DeviceNum() int { return Default().NumDevices() }
