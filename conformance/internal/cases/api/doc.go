// Package api has the cases for device routines, settings and allocation mistakes.
package api
