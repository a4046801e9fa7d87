// Package attach has the cases for pointers, their pointees, and struct members.
package attach
