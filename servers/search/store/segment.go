package store

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/cespare/xxhash/v2"
)

// A segment is laid out as follows, with numbers in little-endian order:
//
//	a NUL, which makes it a binary file to anyone who comes across it
//	the parts, of which the last lists the version of each record's file (8 bytes)
//	for each part, where it ends (4 bytes) and its checksum (4 bytes)
//	the number of parts (4 bytes)
//	the checksum of the format's name and the two items above (8 bytes)
const (
	entryBytes   = 8
	trailerBytes = 12
)

// ErrCorrupt means that a segment is not as it was written.
var ErrCorrupt = errors.New("the index is damaged")

// Parts gives access to a segment's content. Each part is checked whenever it is
// read, so damage can never pass for an answer.
type Parts struct {
	data  io.ReaderAt
	table []byte
}

func encode(format string, parts [][]byte, versions []uint64) []byte {
	parts = append(parts, Pack(versions))
	size := 1 + trailerBytes
	for _, part := range parts {
		size += len(part) + entryBytes
	}
	data, table := make([]byte, 1, size), []byte(nil)
	for _, part := range parts {
		data = append(data, part...)
		table = binary.LittleEndian.AppendUint32(table, uint32(len(data)))
		table = binary.LittleEndian.AppendUint32(table, uint32(xxhash.Sum64(part)))
	}
	table = binary.LittleEndian.AppendUint32(table, uint32(len(parts)))
	return binary.LittleEndian.AppendUint64(append(data, table...), tableChecksum(format, table))
}

func tableChecksum(format string, table []byte) uint64 {
	return xxhash.Sum64String(format) ^ xxhash.Sum64(table)
}

func decode(format string, data io.ReaderAt, size int64) (parts Parts, versions []uint64, err error) {
	var trailer [trailerBytes]byte
	if _, err := data.ReadAt(trailer[:], size-trailerBytes); err != nil {
		return parts, nil, ErrCorrupt
	}
	count := int64(binary.LittleEndian.Uint32(trailer[:]))
	if count == 0 || count*entryBytes > size-trailerBytes {
		return parts, nil, ErrCorrupt
	}
	parts = Parts{data, make([]byte, count*entryBytes+4)}
	_, err = data.ReadAt(parts.table, size-trailerBytes-count*entryBytes)
	if err != nil || tableChecksum(format, parts.table) != binary.LittleEndian.Uint64(trailer[4:]) {
		return parts, nil, ErrCorrupt
	}
	versions, err = Numbers[uint64](parts, int(count)-1)
	return parts, versions, err
}

// Count is how many parts the builder made.
func (p Parts) Count() int { return len(p.table)/entryBytes - 1 }

// Read returns a part, in the given buffer if that is large enough.
func (p Parts) Read(part int, buffer []byte) ([]byte, error) {
	start, entry := uint32(1), p.table[part*entryBytes:]
	if part > 0 {
		start = binary.LittleEndian.Uint32(p.table[(part-1)*entryBytes:])
	}
	length := int(binary.LittleEndian.Uint32(entry) - start)
	buffer = slices.Grow(buffer[:0], length)[:length]
	if _, err := p.data.ReadAt(buffer, int64(start)); err != nil || uint32(xxhash.Sum64(buffer)) != binary.LittleEndian.Uint32(entry[4:]) {
		return nil, ErrCorrupt
	}
	return buffer, nil
}

// A Number is an element of a part that is a plain list.
type Number interface {
	uint16 | uint32 | uint64 | float32
}

// Pack returns a list as a part.
func Pack[N Number](numbers []N) []byte {
	data, _ := binary.Append(nil, binary.LittleEndian, numbers) // it fails only for other types
	return data
}

// Numbers reads a part that [Pack] made.
func Numbers[N Number](p Parts, part int) ([]N, error) {
	data, err := p.Read(part, nil)
	if err != nil {
		return nil, err
	}
	numbers := make([]N, len(data)/binary.Size(N(0)))
	_, err = binary.Decode(data, binary.LittleEndian, numbers)
	return numbers, err
}
