package history

import (
	"fmt"
	"testing"
)

func BenchmarkListTenThousand(b *testing.B) {
	log := fixture(b)
	for i := range 10_000 {
		store(b, fmt.Sprint("20270102-", i), log)
	}
	List()
	for b.Loop() {
		List()
	}
}
