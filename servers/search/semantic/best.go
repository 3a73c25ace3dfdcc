package semantic

import "slices"

// best keeps the least few of many items, without sorting them all.
type best[T any] struct {
	want    int
	compare func(a, b T) int
	items   []T
	// isTrimmed means that the first want items are the best of all that came before the rest.
	isTrimmed bool
}

// admits reports whether an item could be among the best.
func (b *best[T]) admits(item T) bool {
	return !b.isTrimmed || b.compare(item, b.items[b.want-1]) < 0
}

func (b *best[T]) add(item T) {
	if b.items = append(b.items, item); len(b.items) > 2*b.want {
		b.items, b.isTrimmed = b.sorted(), true
	}
}

func (b *best[T]) sorted() []T {
	slices.SortFunc(b.items, b.compare)
	return b.items[:min(len(b.items), b.want)]
}
