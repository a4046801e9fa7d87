// Package native lets a program run kernels that are compiled to native code. The code that ompgo
// generates imports it if there are such kernels. Do not import it yourself.
//
// It is separate from package omprt because on Linux it makes a program dynamically linked.
package native
