// Package mappers has the cases for user-defined mappers.
package mappers
