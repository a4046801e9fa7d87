package translate_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/omptarget-go/omptarget/internal/front/translate"
)

// TestAccessOfDirectives checks the facts that the analysis takes from atomic and critical directives.
func TestAccessOfDirectives(t *testing.T) {
	const source = `package p

func decrease(p *int) {
	//omp:atomic
	*p -= 2
}

func set(p *int) { *p = 1 }

func f(added, decreased, captured, scaled, locked, lockedInCallee, lockedInClosure, awaited, loaded, plain []int) {
	//omp:target parallel
	{
		//omp:atomic
		added[0]++
		decrease(&decreased[0])
		var v int
		//omp:atomic capture
		{
			v = captured[0]
			captured[0]++
		}
		//omp:atomic
		scaled[0] *= 2
		store := func() { lockedInClosure[0] = 1 }
		//omp:critical
		{
			locked[0] = plain[0]
			set(&lockedInCallee[0])
			store()
		}
		set(&plain[1])
		for v == 0 {
			//omp:atomic read
			v = awaited[0]
		}
		for range 3 {
			//omp:atomic read
			v = loaded[0]
		}
	}
}
`
	want := map[string]string{"added": "Adds", "decreased": "Adds", "captured": "Synchronises", "scaled": "Synchronises", "locked": "Synchronises",
		"lockedInCallee": "Synchronises", "lockedInClosure": "Synchronises", "awaited": "Awaits", "loaded": "", "plain": ""}
	text := string(translate.Translate(sources{"p/p.go": source}.check(t), translate.Overlay).Files["p/p.go"])
	for name, access := range want {
		m := regexp.MustCompile(`\{Param: \d+, Name: "` + name + `".*?(?:Access: ([\w.|]+).*)?\},\n`).FindStringSubmatch(text)
		if m == nil || strings.TrimPrefix(m[1], "omprt.") != access {
			t.Errorf("%s has the entry %q, want the access %q", name, m, access)
		}
	}
	if cause := `Cause: "p.go:34: it may wait for another goroutine to change awaited[i]"`; !strings.Contains(text, cause) {
		t.Errorf("the plan lacks %s:\n%s", cause, text)
	}
}
