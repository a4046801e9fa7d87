// Package strided has the cases for strided updates.
package strided
