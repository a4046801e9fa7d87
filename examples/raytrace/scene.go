package main

import "math"

type vec struct{ x, y, z float64 }

func (a vec) add(b vec) vec            { return vec{a.x + b.x, a.y + b.y, a.z + b.z} }
func (a vec) sub(b vec) vec            { return vec{a.x - b.x, a.y - b.y, a.z - b.z} }
func (a vec) scale(k float64) vec      { return vec{k * a.x, k * a.y, k * a.z} }
func (a vec) dot(b vec) float64        { return a.x*b.x + a.y*b.y + a.z*b.z }
func (a vec) unit() vec                { return a.scale(1 / math.Sqrt(a.dot(a))) }
func (a vec) mix(b vec, k float64) vec { return a.scale(1 - k).add(b.scale(k)) }

// A ray's direction is a unit vector.
type ray struct{ origin, direction vec }

func (r ray) at(distance float64) vec { return r.origin.add(r.direction.scale(distance)) }

// A hit is the place where a ray meets a surface.
type hit struct {
	distance float64
	normal   vec
	material material
}

// minDistance keeps a ray from hitting the surface that it starts on.
const minDistance = 1e-6

type shape interface {
	// intersect returns the ray's first hit, if that is nearer than limit.
	intersect(r ray, limit float64) (hit, bool)
}

type sphere struct {
	centre   vec
	radius   float64
	material material
}

// span returns the distances at which a ray's line enters and leaves the sphere. They are NaN if it misses.
func (s *sphere) span(r ray) (near, far float64) {
	to := s.centre.sub(r.origin)
	middle := to.dot(r.direction)
	half := math.Sqrt(middle*middle - to.dot(to) + s.radius*s.radius)
	return middle - half, middle + half
}

func (s *sphere) intersect(r ray, limit float64) (hit, bool) {
	if near, _ := s.span(r); minDistance < near && near < limit {
		return hit{near, r.at(near).sub(s.centre).unit(), s.material}, true
	}
	return hit{}, false
}

// A floor is the plane y = 0.
type floor struct{ material material }

func (f floor) intersect(r ray, limit float64) (hit, bool) {
	distance := -r.origin.y / r.direction.y
	return hit{distance, vec{0, 1, 0}, f.material}, minDistance < distance && distance < limit
}

type group []shape

func (g group) intersect(r ray, limit float64) (nearest hit, found bool) {
	for _, s := range g {
		if h, ok := s.intersect(r, limit); ok {
			nearest, found, limit = h, true, h.distance
		}
	}
	return nearest, found
}

// A bounded shape lies inside a sphere, which spares most rays a closer look.
type bounded struct {
	bounds sphere
	inside shape
}

func (b bounded) intersect(r ray, limit float64) (hit, bool) {
	if near, far := b.bounds.span(r); far > 0 && near < limit {
		return b.inside.intersect(r, limit)
	}
	return hit{}, false
}

type material interface{ colourAt(p vec) vec }

// A reflector is a material that passes a share of the light on, as a mirror does.
type reflector interface{ reflectance() float64 }

type paint vec

func (c paint) colourAt(vec) vec { return vec(c) }

type polished struct {
	material
	share float64
}

func (p polished) reflectance() float64 { return p.share }

type chequered struct{ even, odd material }

func (c chequered) colourAt(p vec) vec {
	if int(math.Floor(p.x)+math.Floor(p.z))%2 == 0 {
		return c.even.colourAt(p)
	}
	return c.odd.colourAt(p)
}
