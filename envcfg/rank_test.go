package envcfg_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/omptarget-go/omptarget/envcfg"
)

func parseAll(env map[string]string) (envcfg.Config, []envcfg.Setting) {
	return envcfg.Parse(func(name string) (string, bool) { raw, ok := env[name]; return raw, ok })
}

func TestLocalRank(t *testing.T) {
	for _, c := range []struct {
		env  map[string]string
		want int
	}{
		{map[string]string{"OMPI_COMM_WORLD_LOCAL_RANK": "3"}, 3},
		{map[string]string{"MPI_LOCALRANKID": "2"}, 2},
		{map[string]string{"SLURM_LOCALID": "5", "OMPGO_LOCAL_RANK": ""}, 5},
		{map[string]string{"SLURM_LOCALID": "5", "OMPI_COMM_WORLD_LOCAL_RANK": "0"}, 0},
		{map[string]string{"OMPGO_LOCAL_RANK": "1", "MPI_LOCALRANKID": "2"}, 1},
		{map[string]string{"SLURM_LOCALID": "5", "OMP_DEFAULT_DEVICE": "0"}, 0},
		{map[string]string{"SLURM_LOCALID": "5", "OMP_DEFAULT_DEVICE": "gpu"}, 5},
	} {
		if got, _ := parseAll(c.env); got.LocalRank != c.want {
			t.Errorf("%v gives rank %d, want %d", c.env, got.LocalRank, c.want)
		}
	}
}

func TestBadRankNamesItsVariable(t *testing.T) {
	_, settings := parseAll(map[string]string{"SLURM_LOCALID": "x"})
	if !slices.ContainsFunc(settings, func(s envcfg.Setting) bool { return strings.Contains(s.Warning, `SLURM_LOCALID="x"`) }) {
		t.Errorf("no warning names SLURM_LOCALID: %+v", settings)
	}
}
