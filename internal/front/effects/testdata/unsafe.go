// Kernels that reach other fields through a pointer to one.
package p

import (
	"reflect"
	"unsafe"
)

type vec struct{ x, y, z float64 }

type body struct {
	at   vec
	mass float64
}

type world struct {
	bodies []body
	steps  int
}

func inAssembly(p *float64)

// Finds: v writes .
func asArray(v *vec) { (*[3]float64)(unsafe.Pointer(&v.x))[1] = 1 }

// Finds: a writes .; b writes .; c writes .; d writes .; e writes .
func otherRoutes(a, b, c, d, e *vec) {
	unsafe.Slice(&a.x, 3)[1] = 1
	*(*float64)(unsafe.Add(unsafe.Pointer(&b.x), 8)) = 1
	*(*float64)(unsafe.Pointer(uintptr(unsafe.Pointer(&c.x)) + 8)) = 1
	(*[3]float64)(reflect.ValueOf(&d.x).UnsafePointer())[1] = 1
	inAssembly(&e.x)
}

// Finds: v writes .
func widenedLater(v *vec) {
	bits := (*uint64)(unsafe.Pointer(&v.x))
	unsafe.Slice(bits, 3)[1] = 1
}

// Finds: w writes bodies
func fieldOfAnElement(w *world) { unsafe.Slice(&w.bodies[0].at.x, 4)[3] = 1 }

// Finds: v writes x; u writes y
func notWidened(v, u *vec) {
	*(*uint32)(unsafe.Pointer(&v.x)) = 1
	unsafe.Slice(&u.y, 1)[0] = 1
}

// At least: a writes .
func throughTheKernelsOwnStruct(a []int) {
	pair := struct{ first, second []int }{second: a}
	(*[2][]int)(unsafe.Pointer(&pair.first))[1][0] = 1
}
