package rtl

import (
	"errors"
	"fmt"
)

// UploadRect implements [RectCopier]. If the engine is not a RectCopier, it copies row by row.
func (t *Transfers) UploadRect(dst Ptr, src HostBuffer, r Rect) error {
	return t.copyRect(copyRequest{toDevice, src, dst, r})
}

// DownloadRect is the reverse of UploadRect.
func (t *Transfers) DownloadRect(dst HostBuffer, src Ptr, r Rect) error {
	return t.copyRect(copyRequest{toHost, dst, src, r})
}

// fits reports whether r is not empty, and its rows lie in size bytes of the host.
func (r Rect) fits(size uintptr) bool {
	return r.Rows != 0 && r.RowBytes != 0 && r.RowBytes <= size && (r.HostPitch == 0 || r.Rows-1 <= (size-r.RowBytes)/r.HostPitch)
}

func (t *Transfers) copyRect(req copyRequest) error {
	if err := t.check(req.device, req.host); err != nil {
		return err
	}
	if !req.rect.fits(uintptr(len(req.host.Bytes))) {
		return fmt.Errorf("the rectangle %+v is empty, or does not fit into %d bytes", req.rect, len(req.host.Bytes))
	}
	if t.rects == nil {
		return t.copyRows(req)
	}
	if err := t.deliverBefore(req.host.Bytes); err != nil {
		return err
	}
	err := t.pinnedRect(req)
	if errors.Is(err, errors.ErrUnsupported) && req.rect.RowBytes <= movePart {
		err = t.stageRect(req)
	}
	if errors.Is(err, errors.ErrUnsupported) {
		err = t.copyRows(req)
	}
	return err
}

// pinnedRect copies the rows directly if they all lie in one lock. Otherwise it returns [errors.ErrUnsupported].
func (t *Transfers) pinnedRect(req copyRequest) error {
	locks := t.policy.Locks
	if req.host.Pinned != 0 && !locks.overlaps(req.host.Bytes) {
		return t.direct(req)
	}
	p, part, err := locks.take(t.policy.Locker, req.host.Bytes, false)
	if err != nil {
		return err
	}
	if !p.pinned() || len(part) < len(req.host.Bytes) {
		if err := locks.release(p); err != nil {
			return err
		}
		return errors.ErrUnsupported
	}
	defer t.hold(p)
	req.host.Pinned = p.translate(part)
	return t.direct(req)
}

// stageRect stages only the rows, so that the caller's bytes between them are neither read nor written.
func (t *Transfers) stageRect(req copyRequest) error {
	r, host := req.rect, req.host.Bytes
	req.rect.HostPitch = r.RowBytes
	for done := uintptr(0); done < r.Rows; done += req.rect.Rows {
		req.rect.Rows = min(r.Rows-done, chunkSize/r.RowBytes)
		some := stagedRows{host: host[done*r.HostPitch:][:(req.rect.Rows-1)*r.HostPitch+r.RowBytes],
			rowBytes: int(r.RowBytes), pitch: int(r.HostPitch)}
		if err := t.stageRows(req, some, int(req.rect.Rows*r.RowBytes)); err != nil {
			return err
		}
		req.device += Ptr(req.rect.Rows * r.DevicePitch)
	}
	return nil
}

func (t *Transfers) copyRows(req copyRequest) error {
	for i := range req.rect.Rows {
		row := HostBuffer{Bytes: req.host.Bytes[i*req.rect.HostPitch:][:req.rect.RowBytes]}
		if req.host.Pinned != 0 {
			row.Pinned = req.host.Pinned + Ptr(i*req.rect.HostPitch)
		}
		if err := t.copy(copyRequest{direction: req.direction, host: row, device: req.device + Ptr(i*req.rect.DevicePitch)}); err != nil {
			return err
		}
	}
	return nil
}
