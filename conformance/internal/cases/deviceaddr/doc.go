// Package deviceaddr has the cases for device addresses in clauses.
package deviceaddr
