package main

import (
	"encoding/json"
	"io"
	"strings"
	"text/tabwriter"
)

// A report is what a command prints: its String for people, its fields for -json.
type report interface{ String() string }

func writeReport(w io.Writer, r report, asJSON bool) error {
	if !asJSON {
		_, err := io.WriteString(w, r.String())
		return err
	}
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}

// formatTable lines the cells up in columns.
func formatTable(rows [][]string) string {
	var b strings.Builder
	table := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		_, _ = io.WriteString(table, strings.Join(row, "\t")+"\n") // A Builder never fails.
	}
	_ = table.Flush()
	return b.String()
}

// paragraphs joins the blocks of lines that are not empty, with a blank line between.
func paragraphs(blocks ...string) (text string) {
	for _, block := range blocks {
		if text != "" && block != "" {
			text += "\n"
		}
		text += block
	}
	return text
}
