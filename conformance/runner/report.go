package runner

import (
	"encoding/json"
	"encoding/xml"
	"os"
	"strings"
	"time"

	"github.com/omptarget-go/omptarget/conformance/internal/suite"
)

type status string

const (
	passed  status = "passed"
	failed  status = "failed"
	skipped status = "skipped"
)

// A result is the outcome of one case in one lock mode.
type result struct {
	Name     string  `json:"name"`
	Upstream string  `json:"upstream,omitempty"`
	Commit   string  `json:"commit,omitempty"`
	Lock     string  `json:"lock,omitempty"`
	Status   status  `json:"status"`
	Message  string  `json:"message,omitempty"` // why it has failed, or was skipped
	Seconds  float64 `json:"seconds"`
}

func newResult(c *suite.Case, lock string, o suite.Outcome, took time.Duration) result {
	r := result{c.Name(), c.Upstream, c.Commit, lock, passed, "", took.Round(time.Microsecond).Seconds()}
	switch {
	case len(o.Failures) > 0:
		r.Status, r.Message = failed, strings.Join(o.Failures, "\n")
	case o.Skipped != "":
		r.Status, r.Message = skipped, o.Skipped
	}
	return r
}

func (r result) title() string {
	if r.Lock == "" {
		return r.Name
	}
	return r.Name + " (lock " + r.Lock + ")"
}

// A report holds the results of a whole run. The flag -json writes it as JSON.
type report struct {
	Device  device   `json:"device"`
	Passed  int      `json:"passed"`
	Failed  int      `json:"failed"`
	Skipped int      `json:"skipped"`
	Cases   []result `json:"cases"`
}

func (r *report) add(res result) {
	r.Cases = append(r.Cases, res)
	*map[status]*int{passed: &r.Passed, failed: &r.Failed, skipped: &r.Skipped}[res.Status]++
}

// write writes the files that the options ask for.
func (r *report) write(o options) error {
	if err := writeFile(o.json, func() ([]byte, error) { return json.MarshalIndent(r, "", "  ") }); err != nil {
		return err
	}
	return writeFile(o.junit, r.junit)
}

func writeFile(name string, encode func() ([]byte, error)) error {
	if name == "" {
		return nil
	}
	text, err := encode()
	if err != nil {
		return err
	}
	return os.WriteFile(name, append(text, '\n'), 0o666)
}

type junitSuite struct {
	XMLName  xml.Name    `xml:"testsuite"`
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Class   string        `xml:"classname,attr"`
	Name    string        `xml:"name,attr"`
	Seconds float64       `xml:"time,attr"`
	Failure *junitMessage `xml:"failure"`
	Skipped *junitMessage `xml:"skipped"`
}

type junitMessage struct {
	Summary string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

func (r *report) junit() ([]byte, error) {
	s := junitSuite{Name: "ompconform on " + r.Device.Name, Tests: len(r.Cases), Failures: r.Failed, Skipped: r.Skipped}
	for _, res := range r.Cases {
		group, _, _ := strings.Cut(res.Name, "/")
		summary, _, _ := strings.Cut(res.Message, "\n")
		c := junitCase{Class: group, Name: res.title(), Seconds: res.Seconds}
		switch res.Status {
		case failed:
			c.Failure = &junitMessage{summary, res.Message}
		case skipped:
			c.Skipped = &junitMessage{Summary: summary}
		}
		s.Cases = append(s.Cases, c)
	}
	text, err := xml.MarshalIndent(s, "", "  ")
	return append([]byte(xml.Header), text...), err
}
