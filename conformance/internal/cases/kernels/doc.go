// Package kernels has the cases for launches, reductions, tasks and offload policies.
package kernels
