// Package counts has the cases for reference counts, presence, extension and clause order.
package counts
