package tree

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"cinch/host/changes/store"
)

// A folder is a listing that never changes. It is content in the store like any other,
// so a tree that differs in one file costs only the folders above that.
type folder struct {
	// key stands for the folder's status and ignore rules, and index for git's index if that
	// had a say. While both hold, so do the entries' names. A key of 0 never holds.
	key, index uint64
	// head is, in a tree's top folder, the commit that reached all its loans.
	head    string
	entries []entry // in order of name
}

type entry struct {
	name string
	// The Hash of a Folder is that of its listing.
	State
	stamp          uint64
	young, ignored bool
	// loan is the id of the git blob that stands in for the content.
	loan string
	// below is a Folder's listing, if that is in memory.
	below *folder
}

func (e entry) state() State {
	if e.Kind == Folder {
		return State{Kind: Folder, Mode: e.Mode}
	}
	return e.State
}

// open returns an empty listing for anything but a Folder.
func (e entry) open(s *store.Store) (*folder, error) {
	switch {
	case e.below != nil:
		return e.below, nil
	case e.Kind != Folder:
		return &folder{}, nil
	}
	data, err := s.Get(e.Hash)
	if err != nil {
		return nil, err
	}
	return decodeFolder(data)
}

func (f *folder) find(name string) entry {
	if i, ok := slices.BinarySearchFunc(f.entries, name, func(e entry, name string) int { return strings.Compare(e.name, name) }); ok {
		return f.entries[i]
	}
	return entry{}
}

const (
	folderVersion = 1
	// An entry's fixed part is its kind, flags, mode, size, stamp and hash. Its name and loan follow, each before a NUL.
	entryBytes = 1 + 1 + 4 + 8 + 8 + len(store.Hash{})

	flagYoung, flagIgnored = 1, 2
)

func (f *folder) encode() []byte {
	order := binary.LittleEndian
	data := append(make([]byte, 0, 64+len(f.entries)*(entryBytes+24)), folderVersion)
	data = order.AppendUint64(order.AppendUint64(data, f.key), f.index)
	data = append(append(data, f.head...), 0)
	for _, e := range f.entries {
		var flags byte
		if e.young {
			flags |= flagYoung
		}
		if e.ignored {
			flags |= flagIgnored
		}
		data = order.AppendUint32(append(data, byte(e.Kind), flags), uint32(e.Mode))
		data = append(order.AppendUint64(order.AppendUint64(data, uint64(e.Size)), e.stamp), e.Hash[:]...)
		data = append(append(append(append(data, e.name...), 0), e.loan...), 0)
	}
	return data
}

func decodeFolder(data []byte) (*folder, error) {
	const headerBytes = 17
	errFormat := errors.New("a folder in the checkpoint store has an unknown format")
	if len(data) < headerBytes || data[0] != folderVersion {
		return nil, errFormat
	}
	order := binary.LittleEndian
	f := &folder{key: order.Uint64(data[1:]), index: order.Uint64(data[9:]), entries: make([]entry, 0, len(data)/(entryBytes+12))}
	head, rest, ok := strings.Cut(string(data[headerBytes:]), "\x00")
	for f.head = head; ok && len(rest) > entryBytes; {
		fixed := data[len(data)-len(rest):]
		e := entry{young: fixed[1]&flagYoung != 0, ignored: fixed[1]&flagIgnored != 0, stamp: order.Uint64(fixed[14:])}
		e.State = State{Kind(fixed[0]), fs.FileMode(order.Uint32(fixed[2:])), int64(order.Uint64(fixed[6:])), store.Hash(fixed[22:])}
		e.name, rest, _ = strings.Cut(rest[entryBytes:], "\x00")
		e.loan, rest, ok = strings.Cut(rest, "\x00")
		ok = ok && int(e.Kind) < len(kindNames)
		f.entries = append(f.entries, e)
	}
	if !ok || rest != "" {
		return nil, errFormat
	}
	return f, nil
}
