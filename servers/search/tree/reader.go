package tree

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"

	"cinch/internal/workspace"
)

const (
	// pieceBytes stays in the processor's cache from the read to the search.
	pieceBytes = 128 << 10
	// maxPieceBytes bounds a line, and a file that must be read whole.
	maxPieceBytes = 256 << 20
	// maxKeptBytes is the largest buffer that outlives its file.
	maxKeptBytes = 4 << 20
)

var (
	// ErrBinary means that a file is not text.
	ErrBinary = errors.New("it is a binary file")

	errTooLarge = fmt.Errorf("it would take over %d MiB at once", maxPieceBytes>>20)
)

// A Range is some whole lines of a file.
type Range struct {
	Start, End int64
	// Line is the number of the first.
	Line int
}

// A Piece is text from a file, as UTF-8 in whole lines. It is valid until the
// reader goes on.
type Piece struct {
	Text []byte
	Line int
	// Offset is where Text stands in the file, or -1 if Text is the whole file, recoded.
	Offset int64
}

// A Reader reads files into a buffer of its own. Its zero value is ready to use.
type Reader struct {
	// Outdated means that the last file read was no longer as its snapshot says.
	Outdated bool
	buffer   []byte
}

// Pieces yields the text in some ranges of a file, or all of it if there are no
// ranges or the file has changed.
func (r *Reader) Pieces(file *File, ranges []Range, yield func(Piece) bool) error {
	return r.read(file, ranges, false, yield)
}

// Whole returns all of a file's text, which is valid until the reader goes on.
func (r *Reader) Whole(file *File) (text []byte, err error) {
	err = r.read(file, nil, true, func(piece Piece) bool {
		text = piece.Text
		return true
	})
	return text, err
}

func (r *Reader) read(file *File, ranges []Range, whole bool, yield func(Piece) bool) error {
	h, now, err := open(file.Path)
	if err != nil {
		return err
	}
	defer h.close()
	if r.Outdated = now.stamp(file.Path) != file.stamp; !now.isRegular {
		return nil
	}
	if r.Outdated || len(ranges) == 0 {
		ranges = []Range{{0, math.MaxInt64, 1}}
	}
	for _, lines := range ranges {
		lines.End = min(lines.End, now.size)
		more, err := r.readRange(h, lines, whole, yield)
		if cap(r.buffer) > maxKeptBytes {
			r.buffer = nil
		}
		if !more {
			return err
		}
	}
	return nil
}

func (r *Reader) readRange(h handle, left Range, whole bool, yield func(Piece) bool) (more bool, err error) {
	var format format
	for r.buffer = r.buffer[:0]; left.Start < left.End; {
		held := len(r.buffer)
		want := min(pieceBytes, left.End-left.Start-int64(held))
		if whole && held > 0 {
			want = left.End - int64(held)
		}
		if int64(held)+want > maxPieceBytes {
			return false, errTooLarge
		}
		r.buffer = slices.Grow(r.buffer, int(want))
		n, err := h.readAt(r.buffer[held:held+int(want)], left.Start+int64(held))
		if err != nil {
			return false, err
		}
		if r.buffer = r.buffer[:held+n]; left.Start == 0 && held == 0 {
			if format, err = sniff(r.buffer); err != nil {
				return false, err
			}
			whole = whole || format.needsRecoding()
		}
		if n == 0 { // it has shrunk
			left.End = left.Start + int64(held)
		}
		end := len(r.buffer)
		if left.Start+int64(end) < left.End {
			if end = held + bytes.LastIndexByte(r.buffer[held:], '\n') + 1; whole || end == held {
				continue
			}
		}
		if !yield(format.piece(r.buffer[:end], left)) {
			return false, nil
		}
		if left.Start += int64(end); left.Start < left.End {
			left.Line += bytes.Count(r.buffer[:end], []byte("\n"))
			r.buffer = r.buffer[:copy(r.buffer, r.buffer[end:])]
		}
	}
	return true, nil
}

// A format is how a file stores its text.
type format struct {
	encoding workspace.Encoding
	crOnly   bool
}

func sniff(head []byte) (f format, err error) {
	var isText bool
	if f.encoding, isText = workspace.Sniff(head); !isText {
		return f, ErrBinary
	}
	if f.encoding.Wide != nil || bytes.IndexByte(head, '\n') < 0 {
		f.crOnly = workspace.EndsLinesWithCR(string(f.encoding.Decode(head)))
	}
	return f, nil
}

func (f format) needsRecoding() bool { return f.crOnly || f.encoding.Wide != nil }

func (f format) piece(data []byte, at Range) Piece {
	if at.Start > 0 {
		return Piece{data, at.Line, at.Start}
	}
	piece := Piece{f.encoding.Decode(data), at.Line, int64(len(f.encoding.Mark))}
	if f.needsRecoding() {
		piece.Offset = -1
	}
	if f.crOnly {
		piece.Text = bytes.ReplaceAll(piece.Text, []byte("\r"), []byte("\n"))
	}
	return piece
}
