package subset

import "testing"

// Inlined without a budget, level16 would be 65,536 copies of level0.

type mixer struct{ state uint64 }

func (m *mixer) level0(v uint64)  { m.state = m.state*31 + v }
func (m *mixer) level1(v uint64)  { m.level0(v); m.level0(v + 1) }
func (m *mixer) level2(v uint64)  { m.level1(v); m.level1(v + 2) }
func (m *mixer) level3(v uint64)  { m.level2(v); m.level2(v + 3) }
func (m *mixer) level4(v uint64)  { m.level3(v); m.level3(v + 4) }
func (m *mixer) level5(v uint64)  { m.level4(v); m.level4(v + 5) }
func (m *mixer) level6(v uint64)  { m.level5(v); m.level5(v + 6) }
func (m *mixer) level7(v uint64)  { m.level6(v); m.level6(v + 7) }
func (m *mixer) level8(v uint64)  { m.level7(v); m.level7(v + 8) }
func (m *mixer) level9(v uint64)  { m.level8(v); m.level8(v + 9) }
func (m *mixer) level10(v uint64) { m.level9(v); m.level9(v + 10) }
func (m *mixer) level11(v uint64) { m.level10(v); m.level10(v + 11) }
func (m *mixer) level12(v uint64) { m.level11(v); m.level11(v + 12) }
func (m *mixer) level13(v uint64) { m.level12(v); m.level12(v + 13) }
func (m *mixer) level14(v uint64) { m.level13(v); m.level13(v + 14) }
func (m *mixer) level15(v uint64) { m.level14(v); m.level14(v + 15) }
func (m *mixer) level16(v uint64) { m.level15(v); m.level15(v + 16) }

func mixDeeply(i int) uint64 {
	var m mixer
	m.level16(uint64(i))
	return m.state
}

func TestDeepCallTree(t *testing.T) {
	got := make([]uint64, 2)
	//omp:target
	for i := range got {
		got[i] = mixDeeply(i)
	}
	agree(t, got, mixDeeply)
}
