package rtl

import (
	"errors"
	"fmt"
)

// UploadRect implements [RectCopier]. If the engine does not, each row is a copy.
func (t *Transfers) UploadRect(dst Ptr, src HostBuffer, r Rect) error {
	return t.copyRect(job{toDevice, src, dst, r})
}

// DownloadRect is the reverse of UploadRect.
func (t *Transfers) DownloadRect(dst HostBuffer, src Ptr, r Rect) error {
	return t.copyRect(job{toHost, dst, src, r})
}

// fits reports whether r is not empty, and its rows lie in size bytes of the host.
func (r Rect) fits(size uintptr) bool {
	return r.Rows != 0 && r.RowBytes != 0 && r.RowBytes <= size && (r.HostPitch == 0 || r.Rows-1 <= (size-r.RowBytes)/r.HostPitch)
}

func (t *Transfers) copyRect(j job) error {
	if err := t.check(j.device, j.host); err != nil {
		return err
	}
	if !j.rect.fits(uintptr(len(j.host.Bytes))) {
		return fmt.Errorf("the rectangle %+v is empty, or does not fit into %d bytes", j.rect, len(j.host.Bytes))
	}
	if t.rects == nil {
		return t.copyRows(j)
	}
	if err := t.deliverBefore(j.host.Bytes); err != nil {
		return err
	}
	err := t.pinnedRect(j)
	if errors.Is(err, errors.ErrUnsupported) && j.rect.RowBytes <= movePart {
		err = t.stageRect(j)
	}
	if errors.Is(err, errors.ErrUnsupported) {
		err = t.copyRows(j)
	}
	return err
}

// pinnedRect copies rows that lie in one lock, and no others.
func (t *Transfers) pinnedRect(j job) error {
	locks := t.policy.Locks
	if j.host.Pinned != 0 && !locks.touches(j.host.Bytes) {
		return t.direct(j)
	}
	p, part, err := locks.take(t.policy.Locker, j.host.Bytes, false)
	if err != nil {
		return err
	}
	if !p.pinned() || len(part) < len(j.host.Bytes) {
		if err := locks.release(p); err != nil {
			return err
		}
		return errors.ErrUnsupported
	}
	defer t.hold(p)
	j.host.Pinned = p.translate(part)
	return t.direct(j)
}

// stageRect gathers the rows in chunks, so that the bytes between them stay where they are.
func (t *Transfers) stageRect(j job) error {
	r, host := j.rect, j.host.Bytes
	j.rect.HostPitch = r.RowBytes
	for done := uintptr(0); done < r.Rows; done += j.rect.Rows {
		j.rect.Rows = min(r.Rows-done, chunkSize/r.RowBytes)
		some := rows{host: host[done*r.HostPitch:][:(j.rect.Rows-1)*r.HostPitch+r.RowBytes],
			rowBytes: int(r.RowBytes), pitch: int(r.HostPitch)}
		if err := t.stageRows(j, some, int(j.rect.Rows*r.RowBytes)); err != nil {
			return err
		}
		j.device += Ptr(j.rect.Rows * r.DevicePitch)
	}
	return nil
}

func (t *Transfers) copyRows(j job) error {
	for i := range j.rect.Rows {
		row := HostBuffer{Bytes: j.host.Bytes[i*j.rect.HostPitch:][:j.rect.RowBytes]}
		if j.host.Pinned != 0 {
			row.Pinned = j.host.Pinned + Ptr(i*j.rect.HostPitch)
		}
		if err := t.copy(job{direction: j.direction, host: row, device: j.device + Ptr(i*j.rect.DevicePitch)}); err != nil {
			return err
		}
	}
	return nil
}
