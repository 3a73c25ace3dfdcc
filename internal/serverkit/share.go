package serverkit

import (
	"cmp"
	"slices"
)

// Share divides room evenly among texts, and gives what a short one leaves to the longer ones.
func Share(room int, texts []string) []int {
	order, limits := make([]int, len(texts)), make([]int, len(texts))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(len(texts[a]), len(texts[b])) })
	for served, i := range order {
		limits[i] = min(len(texts[i]), room/(len(texts)-served))
		room -= limits[i]
	}
	return limits
}
